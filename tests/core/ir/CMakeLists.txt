tenon_add_test(ir_test
  SOURCES dim_test.cc kernel_test.cc limits_test.cc ops_test.cc text_test.cc
  LIBRARIES tenon_sdk
)
