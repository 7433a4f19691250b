# To use it, put this folder's `plugins` on the plugin path and the folder itself on the PATH.
tenon_add_plugin(npu LIBRARIES codegen runtime DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/plugins)
target_sources(tenon_npu_codegen PRIVATE codegen.cc)
target_link_libraries(tenon_npu_codegen PRIVATE Tenon::sdk)
target_sources(tenon_npu_runtime PRIVATE runtime.cc)
target_link_libraries(tenon_npu_runtime PRIVATE nlohmann_json::nlohmann_json)

add_executable(npu-compiler compiler.cc)
set_target_properties(npu-compiler PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(target tenon_npu_codegen tenon_npu_runtime npu-compiler)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
