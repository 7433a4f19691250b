cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-llvm LANGUAGES C CXX)

find_package(Tenon REQUIRED)
find_package(Threads REQUIRED)

if(TENON_COMPILER)
  # Debian and its relatives keep each LLVM in a prefix of its own.
  file(GLOB llvm_prefixes /usr/lib/llvm-19 /usr/lib/llvm-2[0-2])
  find_package(LLD CONFIG QUIET HINTS ${llvm_prefixes})
  # A release may change an instruction's operands, so an untested one could build and be wrong.
  if(NOT LLD_FOUND OR NOT LLVM_VERSION_MAJOR MATCHES "^(19|20|21|22)$")
    set(missing "LLVM and lld 19 to 22 (llvm-19-dev, liblld-19-dev)")
  endif()
endif()
tenon_plugin_option(llvm enabled MISSING ${missing})
if(NOT enabled)
  return()
endif()

tenon_add_plugin(llvm LIBRARIES codegen runtime)

target_sources(tenon_llvm_runtime PRIVATE
  c_functions.cc
  elf_image.cc
  runtime/features.cc
  runtime/loaded_code.cc
  runtime/loader.cc
  runtime/peaks.cc
)
target_link_libraries(tenon_llvm_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# These loops measure the hardware, whatever the type of build.
set_source_files_properties(runtime/peaks.cc PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")

if(NOT TENON_COMPILER)
  return()
endif()

add_library(tenon_llvm_emit STATIC
  emit/arithmetic.cc
  emit/bounds_checks.cc
  emit/dot_products.cc
  emit/gathers.cc
  emit/kernel_emitter.cc
  emit/link.cc
  emit/object_code.cc
  emit/target_machine.cc
)
target_include_directories(tenon_llvm_emit PUBLIC .)
target_include_directories(tenon_llvm_emit SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS})
# libLLVM exports some of the standard library's inline variables, and GNU ld leaves an archive's
# own copies in the dynamic symbol table unless the archive comes first. This puts libLLVM last.
add_library(tenon_llvm_libraries INTERFACE)
if(NOT TENON_LLVM_LIBRARIES)
  set(TENON_LLVM_LIBRARIES lldELF lldWasm lldCommon LLVM)
endif()
target_link_libraries(tenon_llvm_libraries INTERFACE ${TENON_LLVM_LIBRARIES} Threads::Threads)
target_link_libraries(tenon_llvm_emit PUBLIC Tenon::sdk PRIVATE tenon_llvm_libraries)

target_sources(tenon_llvm_codegen PRIVATE c_functions.cc codegen.cc elf_image.cc)
target_link_libraries(tenon_llvm_codegen PRIVATE tenon_llvm_emit)
file(GLOB scripts CONFIGURE_DEPENDS web/*)
tenon_embed_files(tenon_llvm_codegen tenon::cpu::web_scripts ${scripts})
