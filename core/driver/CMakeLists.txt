tenon_expose_headers(driver . targets partition link)

add_library(tenon_driver STATIC
  link/artifact_writer.cc
  link/buffer_assignment.cc
  targets/data_files.cc
  targets/environment.cc
  import.cc
  optimize.cc
  pipeline.cc
  link/copy_elision.cc
  link/link.cc
  link/link_control.cc
  link/link_values.cc
  partition/offer.cc
  partition/partition.cc
  partition/pins.cc
  partition/straight_lines.cc
  targets/target.cc
  targets/target_spec.cc
  partition/region_order.cc
)
target_link_libraries(tenon_driver
  PUBLIC tenon_passes Tenon::runtime
  PRIVATE Tenon::artifact nlohmann_json::nlohmann_json
          tomlplusplus::tomlplusplus)

target_compile_definitions(tenon_driver PRIVATE TENON_VERSION="${PROJECT_VERSION}")

# It deals mostly in text and settings, and is smaller and quicker to compile this way.
target_compile_options(tenon_driver PRIVATE $<$<CONFIG:Release>:-Os>)
