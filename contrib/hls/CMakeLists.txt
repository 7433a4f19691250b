cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-hls LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)
tenon_find_xxhash()

tenon_add_plugin(hls LIBRARIES codegen runtime)

target_sources(tenon_hls_codegen PRIVATE codegen.cc design.cc)
file(GLOB testbench CONFIGURE_DEPENDS testbench/*)
tenon_embed_files(tenon_hls_codegen tenon::hls::testbench_files ${testbench})
target_link_libraries(tenon_hls_codegen PRIVATE Tenon::sdk)

target_sources(tenon_hls_runtime PRIVATE simulation.cc)
target_link_libraries(tenon_hls_runtime PRIVATE PkgConfig::xxhash nlohmann_json::nlohmann_json)

# An export holds these, and builds them. Listing them here gives tools their flags.
add_library(tenon_hls_testbench OBJECT EXCLUDE_FROM_ALL ${testbench})
set_target_properties(tenon_hls_testbench PROPERTIES CXX_STANDARD 14 CXX_EXTENSIONS OFF)

if(PROJECT_IS_TOP_LEVEL)
  enable_testing()
  add_test(NAME conformance COMMAND Tenon::tenon plugins check ${PROJECT_BINARY_DIR}/plugins/hls)
  tenon_package_plugin(hls MAINTAINER "Tenon maintainers <tenon@example.org>" DEPENDS g++)
endif()
