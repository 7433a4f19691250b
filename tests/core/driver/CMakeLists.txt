tenon_add_test(driver_test
  SOURCES compile_test.cc control_test.cc fake_machine.cc packing_test.cc reference_test.cc
          scale_test.cc target_test.cc tuning_file_test.cc
  LIBRARIES tenon_verify nlohmann_json::nlohmann_json)
