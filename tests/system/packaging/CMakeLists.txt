# The whole product on the demo's model, for a packager who has none of the Python packages.
if(NOT TARGET tenon_onnx_import)
  return()
endif()
set(demo ${PROJECT_SOURCE_DIR}/examples/demo)
foreach(target c llvm opencl vulkan)
  if(NOT TARGET tenon_${target}_runtime)
    continue()
  endif()
  add_test(NAME demo_on_${target}
           COMMAND tenon_cli verify ${demo}/digits.onnx -i ${demo}/sample.npy --target ${target})
  set_tests_properties(demo_on_${target} PROPERTIES
    ENVIRONMENT XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache
    LABELS offline)
  if(target MATCHES "opencl|vulkan")
    # This status means that there is no driver, which the test's output says.
    set_tests_properties(demo_on_${target} PROPERTIES SKIP_RETURN_CODE 3)
  endif()
endforeach()
