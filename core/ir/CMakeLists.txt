tenon_expose_headers(ir dim graph loop text eval)

add_library(tenon_ir STATIC
  graph/control.cc
  graph/control_types.cc
  graph/decompose.cc
  dim/dim.cc
  dim/dim_division.cc
  eval/evaluate.cc
  graph/graph.cc
  eval/interpret.cc
  loop/kernel.cc
  loop/kernel_builder.cc
  eval/lane_functions.cc
  text/lexer.cc
  graph/op.cc
  graph/ops.cc
  graph/ordering.cc
  loop/memory_plan.cc
  loop/memory_sweep.cc
  text/quote.cc
  graph/rewrite.cc
  loop/searches.cc
  loop/semantics.cc
  dim/shape.cc
  graph/tensor.cc
  text/text_graph.cc
  text/text_kernel.cc
  graph/type_rules.cc
  graph/verify_graph.cc
  loop/verify_kernel.cc
  eval/walk.cc
  text/wire.cc
  graph/custom_kernel.cc
  text/wire_tuning.cc
  graph/exactness.cc
  graph/composite.cc
  graph/sample_sizes.cc
)
target_link_libraries(tenon_ir PUBLIC Tenon::abi PRIVATE nlohmann_json::nlohmann_json)
