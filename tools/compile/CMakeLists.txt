tenon_expose_headers(compile)

add_library(tenon_compile STATIC
  compile.cc
  compiler.cc
  dump_folder.cc
  explanation.cc
  host.cc
  missing_functions.cc
  record_book.cc
  source_export.cc
  summary.cc
  target_resolver.cc
  target_status.cc
  tuning_file.cc
  tuning_file_update.cc
  web_export.cc
)
file(GLOB web_runtime CONFIGURE_DEPENDS web/*)
tenon_embed_files(tenon_compile tenon::compiler::web_runtime ${web_runtime})
target_link_libraries(tenon_compile
  PUBLIC tenon_driver tenon_recipe tenon_sdk
  PRIVATE tenon_report Tenon::artifact nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

target_compile_definitions(tenon_compile PRIVATE TENON_MACHINE_TRIPLE="${TENON_MACHINE_TRIPLE}")

# It deals mostly in text and files, and is smaller and quicker to compile this way.
target_compile_options(tenon_compile PRIVATE $<$<CONFIG:Release>:-Os>)
