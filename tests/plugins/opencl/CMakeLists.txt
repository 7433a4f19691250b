# What the Python tests in this folder need.
if(NOT TARGET tenon_opencl_runtime)
  return()
endif()
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

find_package(OpenCL REQUIRED)
add_library(opencl_test_layer MODULE layer.c)
set_target_properties(opencl_test_layer PROPERTIES C_VISIBILITY_PRESET default)
target_include_directories(opencl_test_layer SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})

add_executable(concurrent_sessions concurrent_sessions.cc)
target_link_libraries(concurrent_sessions PRIVATE tenon_runtime Tenon::abi Threads::Threads)
