cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-vm LANGUAGES CXX)

find_package(Tenon REQUIRED)

tenon_add_plugin(vm LIBRARIES codegen runtime)

target_sources(tenon_vm_codegen PRIVATE codegen/assembler.cc codegen/hooks.cc)
target_link_libraries(tenon_vm_codegen PRIVATE Tenon::sdk)

target_sources(tenon_vm_runtime PRIVATE runtime/arithmetic.cc runtime/hooks.cc runtime/kernel.cc)
# Its loops over lanes are meant to be vectorised.
target_compile_options(tenon_vm_runtime PRIVATE
  $<$<CONFIG:Release>:-O3> -fno-math-errno -fno-trapping-math)

if(PROJECT_IS_TOP_LEVEL)
  enable_testing()
  add_test(NAME conformance COMMAND Tenon::tenon plugins check ${PROJECT_BINARY_DIR}/plugins/vm)
  tenon_package_plugin(vm MAINTAINER "Tenon maintainers <tenon@example.org>")
endif()
