# To use it, depend on tenon_fake_runtime and put ${PROJECT_BINARY_DIR}/tests/core/runtime/plugins on the path.
tenon_add_plugin(fake LIBRARIES runtime DESTINATION ${PROJECT_BINARY_DIR}/tests/core/runtime/plugins)
target_sources(tenon_fake_runtime PRIVATE fake.c)
