tenon_add_test(passes_test
  SOURCES cleanup_test.cc exactness_test.cc network_test.cc property_test.cc
  LIBRARIES tenon_passes
)
