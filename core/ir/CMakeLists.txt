tenon_expose_headers(ir)

add_library(tenon_ir STATIC
  control.cc
  control_types.cc
  decompose.cc
  dim.cc
  dim_division.cc
  evaluate.cc
  graph.cc
  interpret.cc
  kernel.cc
  kernel_builder.cc
  lane_functions.cc
  lexer.cc
  op.cc
  ops.cc
  ordering.cc
  packing.cc
  quote.cc
  rewrite.cc
  searches.cc
  semantics.cc
  shape.cc
  tensor.cc
  text_graph.cc
  text_kernel.cc
  type_rules.cc
  verify_graph.cc
  verify_kernel.cc
  walk.cc
  wire.cc
)
target_link_libraries(tenon_ir PUBLIC Tenon::abi PRIVATE nlohmann_json::nlohmann_json)
