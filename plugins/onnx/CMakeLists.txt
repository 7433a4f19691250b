cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-onnx LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)

if(NOT TENON_COMPILER)
  return()
endif()

# From release 22 on protobuf needs Abseil, which only its own CMake package names.
set(CMAKE_FIND_PACKAGE_PREFER_CONFIG ON)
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

add_library(tenon_onnx_messages STATIC
  ${CMAKE_CURRENT_BINARY_DIR}/newer_fields.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/onnx.pb.cc)
target_include_directories(tenon_onnx_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tenon_onnx_messages PUBLIC protobuf::libprotobuf-lite)
set_target_properties(tenon_onnx_messages PROPERTIES
  CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)

tenon_add_plugin(onnx LIBRARIES import)
target_sources(tenon_onnx_import PRIVATE
  call.cc
  contents.cc
  decoder.cc
  decoder_folder.cc
  description.cc
  files.cc
  growth.cc
  hook.cc
  importer.cc
  local_functions.cc
  model.cc
  model_reader.cc
  node_order.cc
  old_opsets.cc
  operators/activations.cc
  operators/attention.cc
  operators/block_weights.cc
  operators/casts.cc
  operators/control_flow.cc
  operators/convolution.cc
  operators/elementwise.cc
  operators/fused_attention.cc
  operators/fused_layers.cc
  operators/indexing.cc
  operators/linear_recurrences.cc
  operators/losses.cc
  operators/matrices.cc
  operators/microsoft.cc
  operators/ml.cc
  operators/ml_features.cc
  operators/ml_linear.cc
  operators/ml_maps.cc
  operators/ml_trees.cc
  operators/movement.cc
  operators/n_grams.cc
  operators/named_activations.cc
  operators/normalization.cc
  operators/operators.cc
  operators/packing.cc
  operators/pools.cc
  operators/quantization.cc
  operators/random.cc
  operators/range.cc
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
  operators/withdrawn.cc
  plugin_operators.cc
  short_floats.cc
  sparse_tensor.cc
  structured.cc
  tensor_reader.cc
)
target_link_libraries(tenon_onnx_import PRIVATE
  Tenon::sdk nlohmann_json::nlohmann_json tenon_onnx_messages)
