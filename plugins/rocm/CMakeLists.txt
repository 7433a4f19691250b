cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-rocm LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)

tenon_plugin_option(rocm enabled)
if(NOT enabled)
  return()
endif()

tenon_add_plugin(rocm LIBRARIES codegen runtime)

if(TENON_COMPILER)
  target_sources(tenon_rocm_codegen PRIVATE codegen/code_objects.cc codegen/hip.cc codegen/hooks.cc codegen/matrix_cores.cc)
  target_link_libraries(tenon_rocm_codegen PRIVATE Tenon::sdk)
endif()

target_sources(tenon_rocm_runtime PRIVATE
  runtime/api.cc
  runtime/batch.cc
  runtime/device.cc
  runtime/hooks.cc
  runtime/module.cc
  runtime/queue.cc
)
target_link_libraries(tenon_rocm_runtime PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
