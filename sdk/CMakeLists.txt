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
  te/nodes.cc
  te/span.cc
  te/elements.cc
  te/expression.cc
  te/lower.cc
  te/nests.cc
  te/plan.cc
  te/roles.cc
  te/schedule.cc
  te/stage.cc
  te/tensorize.cc
  frontend/data.cc
  frontend/input_relations.cc
  frontend/inputs.cc
  frontend/known_values.cc
  frontend/loops.cc
  frontend/run_time_dims.cc
  frontend/short_float_formulas.cc
  frontend/symbolic.cc
  frontend/tensor_ops.cc
  cpu/attention.cc
  cpu/gemm.cc
  cpu/gemm_panels.cc
  cpu/gemm_tiling.cc
  cpu/integer_products.cc
  cpu/map.cc
  cpu/ordering.cc
  cpu/products.cc
  cpu/registers.cc
  cpu/rows.cc
  cpu/schedule.cc
  cpu/sliding_window.cc
  cpu/tasks.cc
  cpu/transposition.cc
  cpu/winograd.cc
  cpu/winograd_guard.cc
  cpu/winograd_transforms.cc
  cpu/custom_kernel.cc
  cpu/tuned.cc
  codegen/canonical_forms.cc
  codegen/fusion.cc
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
  codegen/kernel_writer.cc
  codegen/math.cc
  codegen/plain_schedule.cc
  printer/exact_arithmetic.cc
  printer/expressions.cc
  printer/printer.cc
  codegen/program_builder.cc
  codegen/projections.cc
  codegen/scheduler.cc
  codegen/short_floats.cc
  library/layers.cc
  library/pattern.cc
  library/rules.cc
  codegen/custom_kernel.cc
  gpu/custom_kernel.cc
  codegen/tuning.cc
  gpu/tuned_tilings.cc
  codegen/winograd.cc
  cpu/lane_loops.cc
)
add_library(Tenon::sdk ALIAS tenon_sdk)
target_link_libraries(tenon_sdk PUBLIC tenon_ir)
