cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-webgpu LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(WGPU_LIBRARY wgpu_native)
find_path(WGPU_INCLUDE_DIR wgpu.h PATH_SUFFIXES webgpu)

# An export for browsers needs only the codegen half.
if(WGPU_LIBRARY AND WGPU_INCLUDE_DIR)
  tenon_add_plugin(webgpu LIBRARIES codegen runtime)
  target_sources(tenon_webgpu_runtime PRIVATE runtime/device.cc runtime/hooks.cc runtime/queue.cc)
  tenon_embed_files(tenon_webgpu_runtime tenon::webgpu::shaders move_bytes.wgsl)
  target_include_directories(tenon_webgpu_runtime SYSTEM PRIVATE ${WGPU_INCLUDE_DIR})
  target_link_libraries(tenon_webgpu_runtime PRIVATE ${WGPU_LIBRARY} nlohmann_json::nlohmann_json)
else()
  message(STATUS "The runtime half is left out: it needs wgpu-native 27 or later")
  tenon_add_plugin(webgpu LIBRARIES codegen)
endif()

target_sources(tenon_webgpu_codegen PRIVATE codegen.cc)
tenon_embed_files(tenon_webgpu_codegen tenon::webgpu::scripts move_bytes.wgsl web/tenon-webgpu.mjs)
target_link_libraries(tenon_webgpu_codegen PRIVATE Tenon::sdk)

if(PROJECT_IS_TOP_LEVEL)
  enable_testing()
  add_test(NAME conformance COMMAND Tenon::tenon plugins check ${PROJECT_BINARY_DIR}/plugins/webgpu)
  tenon_package_plugin(webgpu MAINTAINER "Tenon maintainers <tenon@example.org>")
endif()
