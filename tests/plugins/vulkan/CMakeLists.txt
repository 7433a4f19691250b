if(NOT TARGET tenon_vulkan_runtime)
  return()
endif()
find_package(Vulkan REQUIRED QUIET)

add_library(vulkan_spy_layer MODULE spy_layer.cc)
target_link_libraries(vulkan_spy_layer PRIVATE Tenon::abi Vulkan::Headers)
configure_file(spy_layer.json spy_layer.json COPYONLY)

add_executable(vulkan_sessions sessions.cc)
target_link_libraries(vulkan_sessions PRIVATE tenon_runtime Tenon::abi Threads::Threads)

set_target_properties(vulkan_spy_layer vulkan_sessions PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
