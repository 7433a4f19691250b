add_subdirectory(fake)

tenon_add_test(
  runtime_test
  SOURCES compatibility_test.cc config_test.cc count_allocations.c loading_test.cc plugins_test.cc
          process_test.cc sample_artifact.cc session_test.cc signature_test.cc threads_test.cc
  LIBRARIES tenon_runtime tenon_threads Tenon::artifact nlohmann_json::nlohmann_json
            ${CMAKE_DL_LIBS})
add_dependencies(runtime_test tenon_fake_runtime)
target_compile_definitions(
  runtime_test
  PRIVATE ARCHITECTURE="${CMAKE_SYSTEM_PROCESSOR}"
          TEST_PLUGINS="${PROJECT_BINARY_DIR}/tests/core/runtime/plugins"
          FAKE_LIBRARY="$<TARGET_FILE:tenon_fake_runtime>"
          RUNTIME_LIBRARY="$<TARGET_FILE:tenon_runtime>"
          PREFIX="${CMAKE_INSTALL_PREFIX}"
          LIBRARY_FOLDER="${CMAKE_INSTALL_FULL_LIBDIR}"
          DATA_FOLDER="${CMAKE_INSTALL_FULL_DATADIR}"
          CONFIG_FOLDER="${CMAKE_INSTALL_FULL_SYSCONFDIR}")
