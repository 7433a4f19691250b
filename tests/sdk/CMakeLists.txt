tenon_add_test(sdk_test
  SOURCES disk_cache_test.cc gpu_test.cc math_test.cc scheduler_test.cc te_test.cc
  LIBRARIES tenon_sdk PkgConfig::xxhash
)
