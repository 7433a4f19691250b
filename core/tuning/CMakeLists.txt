tenon_expose_headers(tuning)

add_library(tenon_tuning STATIC
  inputs.cc
  measurement.cc
  parcel.cc
  search.cc
  trial.cc
  tuner.cc
  whole_model.cc
  worker.cc
)
target_link_libraries(tenon_tuning
  PUBLIC tenon_driver
  PRIVATE tenon_passes nlohmann_json::nlohmann_json)
# Its time goes to the targets' compilers and kernels.
target_compile_options(tenon_tuning PRIVATE $<$<CONFIG:Release>:-O1>)
