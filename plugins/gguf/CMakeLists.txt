cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-gguf LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)

if(NOT TENON_COMPILER)
  return()
endif()

tenon_plugin_option(gguf enabled)
if(NOT enabled)
  return()
endif()

tenon_add_plugin(gguf LIBRARIES import)
target_sources(tenon_gguf_import PRIVATE
  decoder.cc
  families.cc
  header.cc
  hook.cc
  model.cc
  rotary.cc
  vocabulary.cc
  weights.cc
)
target_link_libraries(tenon_gguf_import PRIVATE Tenon::sdk nlohmann_json::nlohmann_json)
