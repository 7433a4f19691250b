cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-metal LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)

tenon_plugin_option(metal enabled)
if(NOT enabled)
  return()
endif()

tenon_add_plugin(metal LIBRARIES codegen runtime)

if(TENON_COMPILER)
  target_sources(tenon_metal_codegen PRIVATE codegen/hooks.cc codegen/msl.cc)
  target_link_libraries(tenon_metal_codegen PRIVATE Tenon::sdk)
endif()

target_sources(tenon_metal_runtime PRIVATE
  runtime/device.cc
  runtime/hooks.cc
  runtime/module.cc
  runtime/objc.cc
  runtime/queue.cc
)
target_link_libraries(tenon_metal_runtime PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
