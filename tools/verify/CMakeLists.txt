tenon_expose_headers(verify)

add_library(tenon_verify STATIC
  comparison.cc
  reference.cc
  rounding_ties.cc
  run_model.cc
  verify.cc
)
target_link_libraries(tenon_verify
  PUBLIC tenon_compile tenon_serve
  PRIVATE Tenon::artifact nlohmann_json::nlohmann_json)
