if(TARGET tenon_llvm_emit)
  tenon_add_test(llvm_test SOURCES bounds_checks_test.cc schedule_test.cc
                 LIBRARIES tenon_llvm_emit tenon_passes)
  target_compile_definitions(llvm_test PRIVATE HOST_TRIPLE="${CMAKE_SYSTEM_PROCESSOR}-linux-gnu")
endif()
