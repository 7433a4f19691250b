tenon_expose_headers(conformance)

add_library(tenon_conformance STATIC
  forms.cc
  guards.cc
  hook_coverage.cc
  kit.cc
  manifest_check.cc
  model_checks.cc
  number_forms.cc
  operation_checks.cc
  operator_samples.cc
  sample.cc
)
target_link_libraries(tenon_conformance
  PUBLIC tenon_verify
  PRIVATE nlohmann_json::nlohmann_json)
# Its time goes to the plugin under test.
target_compile_options(tenon_conformance PRIVATE $<$<CONFIG:Release>:-O1>)
