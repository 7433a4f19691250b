cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-c LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)
tenon_find_xxhash()

tenon_plugin_option(c enabled)
if(NOT enabled)
  return()
endif()

tenon_add_plugin(c LIBRARIES codegen runtime)

if(TENON_COMPILER)
  target_sources(tenon_c_codegen PRIVATE codegen.cc schedule.cc standalone.cc)
  target_link_libraries(tenon_c_codegen PRIVATE Tenon::sdk)
endif()

target_sources(tenon_c_runtime PRIVATE loader.cc)
target_link_libraries(tenon_c_runtime PRIVATE
  PkgConfig::xxhash nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
