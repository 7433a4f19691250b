tenon_expose_headers(passes)

add_library(tenon_passes STATIC
  axes.cc
  fold_constants.cc
  fold_scales.cc
  image_norms.cc
  layout_plan.cc
  match.cc
  merge_duplicates.cc
  recognize_attention.cc
  recognize_gelu.cc
  recognize_layer_norm.cc
  recognize_softmax.cc
  remove_nan_checks.cc
  runner.cc
  simplify.cc
  simplify_elementwise.cc
  simplify_movement.cc
  sink_transposes.cc
)
target_link_libraries(tenon_passes PUBLIC tenon_ir)
