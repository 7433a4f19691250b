tenon_add_test(driver_test
  SOURCES compile_test.cc control_test.cc fake_machine.cc memory_plan_test.cc reference_test.cc
          scale_test.cc
  LIBRARIES tenon_verify nlohmann_json::nlohmann_json)
