tenon_expose_headers(sdk)

# What the plugins' runtime halves use is in headers alone.
if(NOT TENON_COMPILER)
  return()
endif()

add_library(tenon_sdk STATIC
  canonical_forms.cc
  fusion.cc
  gpu/attention.cc
  gpu/attributes.cc
  gpu/legal_arithmetic.cc
  gpu/legalize.cc
  gpu/map.cc
  gpu/normalization.cc
  gpu/product_tiling.cc
  gpu/products.cc
  gpu/reduction.cc
  gpu/rows.cc
  gpu/schedule.cc
  gpu/signature.cc
  gpu/sliding_window.cc
  gpu/team.cc
  gpu/tiles.cc
  gpu/tiling.cc
  gpu/usage.cc
  gpu/vectorize.cc
  gpu/workgroups.cc
  kernel_writer.cc
  math.cc
  plain_schedule.cc
  printer/exact_arithmetic.cc
  printer/expressions.cc
  printer/printer.cc
  program_builder.cc
  projections.cc
  short_floats.cc
  library/layers.cc
  library/pattern.cc
  library/rules.cc
  custom_kernel.cc
  gpu/custom_kernel.cc
  tuning.cc
  gpu/tuned_tilings.cc
  winograd.cc
)
add_library(Tenon::sdk ALIAS tenon_sdk)
target_link_libraries(tenon_sdk PUBLIC tenon_ir)
