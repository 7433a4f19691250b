tenon_expose_headers(tune)

add_library(tenon_tune STATIC
  inputs.cc
  measurement.cc
  search.cc
  trial.cc
  tuner.cc
  whole_model.cc
  worker.cc
)
target_link_libraries(tenon_tune
  PUBLIC tenon_verify
  PRIVATE nlohmann_json::nlohmann_json)
# Its time goes to the targets' compilers and kernels.
target_compile_options(tenon_tune PRIVATE $<$<CONFIG:Release>:-O1>)
