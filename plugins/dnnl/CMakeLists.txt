cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-dnnl LANGUAGES CXX)

find_package(Tenon REQUIRED)

# Debian's CMake package for oneDNN is a fatal error unless OpenCL's headers are installed too.
find_library(DNNL_LIBRARY dnnl)
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
if(DNNL_LIBRARY AND DNNL_INCLUDE_DIR)
  file(STRINGS ${DNNL_INCLUDE_DIR}/oneapi/dnnl/dnnl_version.h is_known_release REGEX "MAJOR [23]$")
  file(STRINGS ${DNNL_INCLUDE_DIR}/oneapi/dnnl/dnnl_config.h uses_openmp
       REGEX "define DNNL_CPU_THREADING_RUNTIME DNNL_RUNTIME_OMP")
  find_package(OpenMP QUIET COMPONENTS CXX)
endif()
if(NOT is_known_release OR NOT uses_openmp OR NOT OpenMP_CXX_FOUND)
  set(missing "oneDNN 2 or 3 with OpenMP (libdnnl-dev)")
endif()
tenon_plugin_option(dnnl enabled MISSING ${missing})
if(NOT enabled)
  return()
endif()

tenon_add_plugin(dnnl LIBRARIES codegen runtime)

if(TENON_COMPILER)
  target_sources(tenon_dnnl_codegen PRIVATE codegen.cc)
  target_link_libraries(tenon_dnnl_codegen PRIVATE Tenon::sdk)
endif()

target_sources(tenon_dnnl_runtime PRIVATE runtime/loader.cc runtime/primitives.cc runtime/step.cc)
target_include_directories(tenon_dnnl_runtime SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_compile_options(tenon_dnnl_runtime PRIVATE -ftree-vectorize)
target_link_libraries(tenon_dnnl_runtime PRIVATE ${DNNL_LIBRARY} OpenMP::OpenMP_CXX)
