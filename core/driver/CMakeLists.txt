tenon_expose_headers(driver)

pkg_check_modules(tomlplusplus REQUIRED IMPORTED_TARGET tomlplusplus)

add_library(tenon_driver STATIC
  artifact_writer.cc
  buffer_assignment.cc
  comparison.cc
  compilation.cc
  compile.cc
  data_files.cc
  dump_folder.cc
  environment.cc
  host.cc
  import.cc
  link.cc
  link_control.cc
  link_values.cc
  memory_file.cc
  missing_functions.cc
  offer.cc
  partition.cc
  pins.cc
  reference.cc
  report.cc
  rounding_ties.cc
  run_model.cc
  source_export.cc
  straight_lines.cc
  target.cc
  target_spec.cc
  target_status.cc
  verify.cc
  explanation.cc
  isolation.cc
  record_book.cc
  tuning_file.cc
  tuning_file_update.cc
  region_order.cc
)
target_link_libraries(tenon_driver
  PUBLIC tenon_ir Tenon::runtime
  PRIVATE tenon_passes tenon_report Tenon::artifact nlohmann_json::nlohmann_json
          PkgConfig::tomlplusplus)

string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR}-${CMAKE_SYSTEM_NAME}" machine)
string(REGEX REPLACE "-linux$" "-linux-gnu" machine ${machine})
target_compile_definitions(tenon_driver PRIVATE
  TENON_MACHINE_TRIPLE="${machine}"
  TENON_VERSION="${PROJECT_VERSION}")

# It deals mostly in text and settings, and is smaller and quicker to compile this way.
target_compile_options(tenon_driver PRIVATE $<$<CONFIG:Release>:-Os>)
