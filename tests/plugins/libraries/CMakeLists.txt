tenon_add_test(library_loader_test SOURCES loader_test.cc LIBRARIES Tenon::abi)

# What the Python tests in this folder need.
add_executable(compare_sessions compare_sessions.cc)
set_target_properties(compare_sessions PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(compare_sessions PRIVATE -O0)
target_link_libraries(compare_sessions PRIVATE tenon_runtime Tenon::abi Threads::Threads)
