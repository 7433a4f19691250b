find_package(CLI11 REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

# These call the runtime, and nothing of the compiler.
add_library(tenon_cli_runtime OBJECT
  array.cc
  array_file.cc
  array_summary.cc
  bench.cc
  command_line.cc
  config.cc
  context.cc
  files.cc
  inputs.cc
  inspect.cc
  json.cc
  loaded_model.cc
  main.cc
  npy.cc
  npz.cc
  option_values.cc
  plugins.cc
  ports.cc
  profile.cc
  run.cc
  serve.cc
  targets.cc
  terminal.cc
  timing.cc
  token_runner.cc
  peaks.cc
)
target_link_libraries(tenon_cli_runtime
  PUBLIC tenon_runtime tenon_serve Tenon::abi nlohmann_json::nlohmann_json
  PRIVATE tenon_report Tenon::artifact CLI11::CLI11 PkgConfig::libzip)
# CLI11 is slow to optimise, and parses only a few words.
set_source_files_properties(command_line.cc PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O0>
  COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")

add_executable(tenon_cli)
target_link_libraries(tenon_cli PRIVATE tenon_cli_runtime)
if(TENON_COMPILER)
  target_sources(tenon_cli PRIVATE
    compile.cc
    compile_request.cc
    compiler.cc
    junit.cc
    plugins_check.cc
    plugins_new.cc
    quantize.cc
    tune.cc
    verify.cc
  )
  target_link_libraries(tenon_cli PRIVATE tenon_conformance tenon_quantize tenon_report tenon_tune)
else()
  target_sources(tenon_cli PRIVATE without_compiler.cc)
endif()

# The build tree and an installation may both be moved.
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tenon_cli PROPERTIES
  OUTPUT_NAME tenon
  INSTALL_RPATH $ORIGIN/${libraries}
  BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS tenon_cli)
add_dependencies(product tenon_cli)

install(FILES tenon.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES tenon.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME tenon)
