cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-onnx LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)

if(NOT TENON_COMPILER)
  return()
endif()

find_package(Protobuf QUIET)
find_file(ONNX_PROTO onnx/onnx.proto)

set(missing "")
if(NOT TARGET protobuf::libprotobuf-lite OR NOT TARGET protobuf::protoc)
  list(APPEND missing "protobuf (libprotobuf-dev and protobuf-compiler)")
endif()
if(NOT ONNX_PROTO)
  list(APPEND missing "onnx.proto (libonnx-dev)")
endif()
tenon_plugin_option(onnx enabled MISSING ${missing})
if(NOT enabled)
  return()
endif()

cmake_path(GET ONNX_PROTO PARENT_PATH proto_folder)
add_custom_command(
  OUTPUT onnx.pb.cc onnx.pb.h
  COMMAND protobuf::protoc --proto_path=${proto_folder} --cpp_out=lite:. ${ONNX_PROTO}
  DEPENDS ${ONNX_PROTO}
  VERBATIM)
add_custom_command(
  OUTPUT newer_fields.pb.cc newer_fields.pb.h
  COMMAND protobuf::protoc --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. newer_fields.proto
  DEPENDS newer_fields.proto
  VERBATIM)

# In a batch with the plugin's own sources, these would be linted with them.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/newer_fields.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/onnx.pb.cc)
set_source_files_properties(${generated} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

tenon_add_plugin(onnx LIBRARIES import)
target_sources(tenon_onnx_import PRIVATE
  call.cc
  files.cc
  growth.cc
  hook.cc
  importer.cc
  local_functions.cc
  model_reader.cc
  operators/activations.cc
  operators/attention.cc
  operators/contraction_order.cc
  operators/control_flow.cc
  operators/convolution.cc
  operators/einsum.cc
  operators/elementwise.cc
  operators/fourier.cc
  operators/indexing.cc
  operators/losses.cc
  operators/matrices.cc
  operators/microsoft.cc
  operators/movement.cc
  operators/n_grams.cc
  operators/normalization.cc
  operators/operators.cc
  operators/pools.cc
  operators/quantization.cc
  operators/recurrent.cc
  operators/reductions.cc
  operators/regions_of_interest.cc
  operators/resampling.cc
  operators/sampling.cc
  operators/selection.cc
  operators/sequences.cc
  operators/signals.cc
  operators/sliding.cc
  operators/sources.cc
  plugin_operators.cc
  short_floats.cc
  sparse_tensor.cc
  structured.cc
  tensor_reader.cc
  ${generated}
)
target_include_directories(tenon_onnx_import SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tenon_onnx_import PRIVATE
  Tenon::sdk nlohmann_json::nlohmann_json protobuf::libprotobuf-lite)
