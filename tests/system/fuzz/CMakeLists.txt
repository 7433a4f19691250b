# Without libFuzzer the harnesses are still compiled, which keeps them current.
function(add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  if(TENON_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${name} ${name}.cc ${arg_SOURCES})
    # Clang would link the standard library before the sanitizer, which must come first.
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -nostdlib++)
    list(APPEND arg_LIBRARIES stdc++)
  else()
    add_library(fuzz_${name} OBJECT ${name}.cc)
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
  set_target_properties(fuzz_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LIBRARIES})
endfunction()

find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

add_fuzzer(artifact LIBRARIES Tenon::artifact Tenon::runtime)
add_fuzzer(bytecode LIBRARIES Tenon::artifact Tenon::runtime nlohmann_json::nlohmann_json)
add_fuzzer(gguf LIBRARIES tenon_ir Tenon::runtime)
add_fuzzer(ir_text LIBRARIES tenon_ir)
add_fuzzer(npy SOURCES ../../../tools/cli/array.cc ../../../tools/cli/npy.cc LIBRARIES Tenon::abi)
add_fuzzer(onnx LIBRARIES tenon_ir Tenon::runtime)
add_fuzzer(protocol LIBRARIES tenon_serve PkgConfig::xxhash)
add_fuzzer(pt2 LIBRARIES tenon_ir Tenon::runtime PkgConfig::libzip)
add_fuzzer(targets LIBRARIES tenon_compile)

# The interpreter must be built with the sanitizers too. Its folder goes on the plugin path.
if(TENON_SANITIZE MATCHES fuzzer)
  set(TENON_PLUGIN_BUILD_DIR ${CMAKE_CURRENT_BINARY_DIR}/plugins)
  add_subdirectory(${PROJECT_SOURCE_DIR}/contrib/vm vm EXCLUDE_FROM_ALL)
  add_dependencies(fuzz_bytecode tenon_vm_codegen tenon_vm_runtime)
endif()
