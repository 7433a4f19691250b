cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-nvptx LANGUAGES C CXX)

find_package(Tenon REQUIRED)
# Debian and its relatives keep each LLVM in a prefix of its own.
file(GLOB llvm_prefixes /usr/lib/llvm-19 /usr/lib/llvm-2[0-2])
find_package(LLVM CONFIG REQUIRED HINTS ${llvm_prefixes})
if(NOT LLVM_VERSION_MAJOR MATCHES "^(19|20|21|22)$")
  message(FATAL_ERROR "This plugin needs LLVM 19 to 22, and found ${LLVM_VERSION}; set LLVM_DIR")
endif()

tenon_add_plugin(nvptx LIBRARIES codegen)

target_sources(tenon_nvptx_codegen PRIVATE hooks.cc instructions.cc llvm_ir.cc ptx.cc)
tenon_embed_files(tenon_nvptx_codegen tenon::nvptx::preludes intrinsics.ll)
target_include_directories(tenon_nvptx_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tenon_nvptx_codegen PRIVATE Tenon::sdk LLVM)

if(PROJECT_IS_TOP_LEVEL)
  enable_testing()
  add_test(NAME conformance COMMAND Tenon::tenon plugins check ${PROJECT_BINARY_DIR}/plugins/nvptx)
  tenon_package_plugin(nvptx MAINTAINER "Tenon maintainers <tenon@example.org>" DEPENDS tenon-plugin-cuda-runtime)
endif()
