if(NOT TARGET tenon_llvm_codegen OR NOT TARGET tenon_onnx_import)
  return()
endif()

# The header for running artifacts promises to need no more than this.
add_library(api_in_plain_cpp17 OBJECT plain_cpp17.cc)
set_target_properties(api_in_plain_cpp17 PROPERTIES CXX_STANDARD 17)
target_compile_options(api_in_plain_cpp17 PRIVATE -O0 -fno-exceptions -fno-rtti)
target_include_directories(api_in_plain_cpp17 PRIVATE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(api_in_plain_cpp17 PRIVATE dlpack::dlpack)

tenon_add_test(api_test SOURCES api_test.cc ../../core/runtime/count_allocations.c
               LIBRARIES api_in_plain_cpp17 Tenon::compiler nlohmann_json::nlohmann_json)
add_dependencies(api_test tenon_llvm_codegen tenon_llvm_runtime tenon_onnx_import)
target_compile_definitions(api_test PRIVATE DIGITS="${PROJECT_SOURCE_DIR}/examples/demo/digits.onnx")

tenon_add_test(endurance_test SOURCES endurance_test.cc
               LIBRARIES Tenon::compiler nlohmann_json::nlohmann_json)
add_dependencies(endurance_test tenon_llvm_codegen tenon_llvm_runtime)
