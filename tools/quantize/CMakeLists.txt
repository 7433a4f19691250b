tenon_expose_headers(quantize)

add_library(tenon_quantize STATIC
  accuracy.cc
  calibration.cc
  quantizer.cc
  ranges.cc
  samples.cc
  smoothing.cc
  speed.cc
  statistics.cc
  workbench.cc
)
target_link_libraries(tenon_quantize PUBLIC tenon_verify PRIVATE nlohmann_json::nlohmann_json)
# Their loops over activations and weights need vectors, which GCC's -O2 seldom makes.
set_source_files_properties(smoothing.cc statistics.cc PROPERTIES COMPILE_OPTIONS
                            $<$<CONFIG:Release>:-O3>)
