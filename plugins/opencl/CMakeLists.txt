cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-opencl LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

find_package(OpenCL 1.2 QUIET)
if(NOT OpenCL_FOUND)
  set(missing "the OpenCL headers and ICD loader (ocl-icd-opencl-dev)")
endif()
tenon_plugin_option(opencl enabled MISSING ${missing})
if(NOT enabled)
  return()
endif()

tenon_add_plugin(opencl LIBRARIES codegen runtime)

if(TENON_COMPILER)
  target_sources(tenon_opencl_codegen PRIVATE codegen.cc dialect.cc)
  target_link_libraries(tenon_opencl_codegen PRIVATE Tenon::sdk)
endif()

target_sources(tenon_opencl_runtime PRIVATE
  runtime/api.cc
  runtime/device.cc
  runtime/hooks.cc
  runtime/module.cc
  runtime/program.cc
  runtime/queue.cc
)
target_link_libraries(tenon_opencl_runtime PRIVATE
  OpenCL::OpenCL PkgConfig::xxhash nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
