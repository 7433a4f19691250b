# To use it, put this folder's `plugins` on the plugin path.
tenon_add_plugin(dial LIBRARIES both DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/plugins)
target_sources(tenon_dial_both PRIVATE dial.cc)
target_link_libraries(tenon_dial_both PRIVATE Tenon::sdk)
target_compile_options(tenon_dial_both PRIVATE -O0)

tenon_add_test(tuning_test SOURCES measurement_test.cc LIBRARIES tenon_tune)
