tenon_expose_headers(sdk codegen runtime)
foreach(part cpu frontend gpu library printer)
  tenon_expose_headers(sdk/${part} ${part})
endforeach()
tenon_expose_headers(ir/te te)

# What the plugins' runtime halves use is in headers alone.
if(NOT TENON_COMPILER)
  return()
endif()

add_library(tenon_sdk STATIC
  codegen/canonical_forms.cc
  codegen/custom_kernel.cc
  codegen/fusion.cc
  codegen/in_place.cc
  codegen/kernel_writer.cc
  codegen/math.cc
  codegen/plain_schedule.cc
  codegen/program_builder.cc
  codegen/projections.cc
  codegen/scheduler.cc
  codegen/short_floats.cc
  codegen/tuning.cc
  codegen/wide_arithmetic.cc
  codegen/winograd.cc
  cpu/attention.cc
  cpu/custom_kernel.cc
  cpu/gemm.cc
  cpu/gemm_panels.cc
  cpu/gemm_tiling.cc
  cpu/integer_products.cc
  cpu/lane_loops.cc
  cpu/map.cc
  cpu/ordering.cc
  cpu/products.cc
  cpu/registers.cc
  cpu/rows.cc
  cpu/schedule.cc
  cpu/sliding_window.cc
  cpu/tasks.cc
  cpu/transposition.cc
  cpu/tuned.cc
  cpu/winograd.cc
  cpu/winograd_guard.cc
  cpu/winograd_transforms.cc
  frontend/control.cc
  frontend/data.cc
  frontend/inputs.cc
  frontend/known_values.cc
  frontend/loop_variables.cc
  frontend/loops.cc
  frontend/operator_hooks.cc
  frontend/run_time_dims.cc
  frontend/short_float_formulas.cc
  frontend/sizes.cc
  frontend/state.cc
  frontend/symbolic.cc
  frontend/tensor_ops.cc
  gpu/attention.cc
  gpu/attributes.cc
  gpu/back_end.cc
  gpu/compute_unit.cc
  gpu/custom_kernel.cc
  gpu/fragments.cc
  gpu/key_tiles.cc
  gpu/legal_arithmetic.cc
  gpu/legalize.cc
  gpu/map.cc
  gpu/matrix.cc
  gpu/normalization.cc
  gpu/product.cc
  gpu/product_tiling.cc
  gpu/products.cc
  gpu/reduction.cc
  gpu/rows.cc
  gpu/schedule.cc
  gpu/shared_tile.cc
  gpu/signature.cc
  gpu/sliding_window.cc
  gpu/sums.cc
  gpu/team.cc
  gpu/tile_copy.cc
  gpu/tile_pipeline.cc
  gpu/tiling.cc
  gpu/tuned_tilings.cc
  gpu/unit_attention.cc
  gpu/unit_product.cc
  gpu/unit_tiling.cc
  gpu/usage.cc
  gpu/vectorize.cc
  gpu/workgroups.cc
  library/layers.cc
  library/pattern.cc
  library/rules.cc
  printer/exact_arithmetic.cc
  printer/expressions.cc
  printer/printer.cc
  te/elements.cc
  te/expression.cc
  te/lower.cc
  te/nests.cc
  te/nodes.cc
  te/plan.cc
  te/roles.cc
  te/schedule.cc
  te/span.cc
  te/stage.cc
  te/tensorize.cc
)
add_library(Tenon::sdk ALIAS tenon_sdk)
target_link_libraries(tenon_sdk PUBLIC tenon_ir PRIVATE nlohmann_json::nlohmann_json)
