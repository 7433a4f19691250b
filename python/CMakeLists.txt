# The package `tenon`. It is importable from <build folder>/python, and only a wheel installs it.
set(TENON_PYTHON AUTO CACHE STRING "Build the Python package: AUTO, ON or OFF")
if(NOT TENON_PYTHON)
  message(STATUS "The Python package is left out: TENON_PYTHON is OFF")
  return()
endif()

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module NumPy)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind 3 CONFIG QUIET HINTS ${nanobind_folder})
endif()
if(NOT nanobind_FOUND)
  set(needs "Python 3.11 or newer with its headers (python3-dev), NumPy and nanobind 3")
  if(NOT TENON_PYTHON STREQUAL "AUTO")
    message(FATAL_ERROR "TENON_PYTHON is ON, but the Python package needs ${needs}")
  endif()
  message(STATUS "The Python package is left out: it needs ${needs}")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/tenon)

nanobind_add_module(tenon_python NB_DOMAIN tenon NB_SUPPRESS_WARNINGS PROTECT_STACK NOSTRIP
  native/arrays.cc
  native/compiler.cc
  native/context.cc
  native/device_array.cc
  native/errors.cc
  native/interpreter.cc
  native/launcher.cc
  native/memory_file.cc
  native/module.cc
  native/openmp_pool.cc
  native/quantizer.cc
  native/runner.cc
  native/values.cc
  native/tensor_expressions.cc
  native/graph.cc
  native/graph_driver.cc
  native/graph_functions.cc
)
target_link_libraries(tenon_python PRIVATE tenon_quantize Tenon::artifact Python::NumPy)
target_compile_definitions(tenon_python PRIVATE TENON_VERSION="${PROJECT_VERSION}")
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
target_link_options(tenon_python PRIVATE LINKER:--version-script=${exports})
set_target_properties(tenon_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY $<1:${package}>
  LINK_DEPENDS ${exports}
  INSTALL_RPATH $ORIGIN/lib
  BUILD_WITH_INSTALL_RPATH ON)

# A wheel's package folder is also the prefix of a whole installation. Links give the build tree
# the same shape.
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
file(GLOB modules CONFIGURE_DEPENDS tenon/*)
list(FILTER modules EXCLUDE REGEX "/__pycache__$")
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS tenon_python LIBRARY DESTINATION .)
endif()
