cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-opencl LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)
tenon_find_xxhash()

# The old copy in the Arm Compute Library's package lacks this file.
find_path(OPENCL_INCLUDE_DIR CL/cl_layer.h)
if(NOT OPENCL_INCLUDE_DIR)
  set(missing "the OpenCL headers (opencl-c-headers)")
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
target_include_directories(tenon_opencl_runtime SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
target_link_libraries(tenon_opencl_runtime PRIVATE
  PkgConfig::xxhash nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
