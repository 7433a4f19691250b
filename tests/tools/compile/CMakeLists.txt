tenon_add_test(compile_test
  SOURCES ../../core/driver/fake_machine.cc target_resolver_test.cc tuning_file_test.cc
  LIBRARIES tenon_compile nlohmann_json::nlohmann_json)
