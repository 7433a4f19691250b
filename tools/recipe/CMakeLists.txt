tenon_expose_headers(recipe)

add_library(tenon_recipe STATIC
  block_rounding.cc
  custom_encoding.cc
  int8_weights.cc
  layer_forms.cc
  layers.cc
  recipe_file.cc
  rewriter.cc
)
target_link_libraries(tenon_recipe PUBLIC tenon_driver tenon_sdk PRIVATE tomlplusplus::tomlplusplus)
