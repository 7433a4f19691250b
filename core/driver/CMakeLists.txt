tenon_expose_headers(driver . targets partition link)

pkg_check_modules(tomlplusplus REQUIRED IMPORTED_TARGET tomlplusplus)

add_library(tenon_driver STATIC
  link/artifact_writer.cc
  link/buffer_assignment.cc
  compilation.cc
  compile.cc
  targets/data_files.cc
  dump_folder.cc
  targets/environment.cc
  targets/host.cc
  import.cc
  link/link.cc
  link/link_control.cc
  link/link_values.cc
  memory_file.cc
  targets/missing_functions.cc
  partition/offer.cc
  partition/partition.cc
  partition/pins.cc
  report.cc
  source_export.cc
  partition/straight_lines.cc
  targets/target.cc
  targets/target_spec.cc
  targets/target_status.cc
  explanation.cc
  targets/record_book.cc
  targets/tuning_file.cc
  targets/tuning_file_update.cc
  partition/region_order.cc
)
target_link_libraries(tenon_driver
  PUBLIC tenon_ir Tenon::runtime
  PRIVATE tenon_passes Tenon::artifact nlohmann_json::nlohmann_json
          PkgConfig::tomlplusplus)

string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR}-${CMAKE_SYSTEM_NAME}" machine)
string(REGEX REPLACE "-linux$" "-linux-gnu" machine ${machine})
target_compile_definitions(tenon_driver PRIVATE
  TENON_MACHINE_TRIPLE="${machine}"
  TENON_VERSION="${PROJECT_VERSION}")

# It deals mostly in text and settings, and is smaller and quicker to compile this way.
target_compile_options(tenon_driver PRIVATE $<$<CONFIG:Release>:-Os>)
