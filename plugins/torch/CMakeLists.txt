cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-torch LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)

if(NOT TENON_COMPILER)
  return()
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip QUIET IMPORTED_TARGET libzip)

set(missing "")
if(NOT libzip_FOUND)
  list(APPEND missing "libzip (libzip-dev)")
endif()
tenon_plugin_option(torch enabled MISSING ${missing})
if(NOT enabled)
  return()
endif()

tenon_add_plugin(torch LIBRARIES import)
target_sources(tenon_torch_import PRIVATE
  archive.cc
  call.cc
  description.cc
  formula.cc
  hook.cc
  importer.cc
  inputs.cc
  nodes.cc
  operators/activations.cc
  operators/arithmetic.cc
  operators/attention.cc
  operators/complex.cc
  operators/control.cc
  operators/convolution.cc
  operators/factorizations.cc
  operators/indexing.cc
  operators/losses.cc
  operators/matrices.cc
  operators/movement.cc
  operators/normalization.cc
  operators/operators.cc
  operators/ordering.cc
  operators/pools.cc
  operators/random.cc
  operators/recurrent.cc
  operators/reductions.cc
  operators/resampling.cc
  operators/sources.cc
  operators/special.cc
  operators/views.cc
  plugin_operators.cc
  program.cc
  scope.cc
  special_functions.cc
  symbols.cc
  views.cc
)
target_link_libraries(tenon_torch_import PRIVATE
  Tenon::sdk nlohmann_json::nlohmann_json PkgConfig::libzip)
