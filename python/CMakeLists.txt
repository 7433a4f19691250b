# The package `tenon`, which is importable from <build folder>/python.
set(TENON_PYTHON AUTO CACHE STRING "Build the Python package: AUTO, ON or OFF")
set(TENON_PYTHON_INSTALL_DIR "" CACHE STRING "The site-packages folder, relative to the prefix")
set(TENON_PYTHON_HEADERS "" CACHE STRING "Folders named python3.N: builds a module for each")
if(NOT TENON_PYTHON OR (TENON_PYTHON STREQUAL "AUTO" AND NOT TENON_COMPILER))
  message(STATUS "The Python package is left out: TENON_PYTHON is not ON")
  return()
endif()

if(TENON_PYTHON_HEADERS)
  # The interpreter is this machine's, and only tells where NumPy and nanobind are.
  find_package(Python 3.11 QUIET COMPONENTS Interpreter)
  add_library(Python::Module INTERFACE IMPORTED)
  add_library(Python::SABIModule INTERFACE IMPORTED)
else()
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy; print(numpy.get_include())"
                  OUTPUT_VARIABLE numpy_headers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind 3 CONFIG QUIET HINTS ${nanobind_folder})
endif()
if(NOT nanobind_FOUND OR NOT numpy_headers)
  set(needs "Python 3.11 or newer with its headers (python3-dev), NumPy and nanobind 3")
  if(NOT TENON_PYTHON STREQUAL "AUTO")
    message(FATAL_ERROR "TENON_PYTHON is ON, but the Python package needs ${needs}")
  endif()
  message(STATUS "The Python package is left out: it needs ${needs}")
  return()
endif()

set(sources
  native/arrays.cc
  native/context.cc
  native/device_array.cc
  native/errors.cc
  native/files.cc
  native/interpreter.cc
  native/module.cc
  native/runner.cc
)
set(libraries Tenon::runtime)
if(TENON_COMPILER)
  list(APPEND sources
    native/compiler.cc
    native/context_functions.cc
    native/launcher.cc
    native/openmp_pool.cc
    native/quantizer.cc
    native/values.cc
    native/tensor_expressions.cc
    native/graph.cc
    native/graph_driver.cc
    native/graph_functions.cc
  )
  list(APPEND libraries tenon_quantize Tenon::artifact)
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/tenon)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)

function(add_native_module target)
  nanobind_add_module(${target} NB_DOMAIN tenon NB_SUPPRESS_WARNINGS PROTECT_STACK NOSTRIP ${ARGN}
                      ${sources})
  target_include_directories(${target} SYSTEM PRIVATE ${numpy_headers})
  target_link_libraries(${target} PRIVATE ${libraries})
  target_compile_definitions(${target} PRIVATE
    TENON_COMPILER=$<BOOL:${TENON_COMPILER}> TENON_VERSION="${PROJECT_VERSION}")
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME _native
    LIBRARY_OUTPUT_DIRECTORY $<1:${package}>
    LINK_DEPENDS ${exports}
    INSTALL_RPATH $ORIGIN/lib
    BUILD_WITH_INSTALL_RPATH ON)
  set(modules ${modules} ${target} PARENT_SCOPE)
endfunction()

if(NOT TENON_PYTHON_HEADERS)
  add_native_module(tenon_python)
endif()
# Python takes a module for its own version before one for the stable ABI, which nanobind makes for
# 3.12 and all later ones. It reads these two variables.
foreach(Python_INCLUDE_DIRS IN LISTS TENON_PYTHON_HEADERS)
  string(REGEX MATCH "3\\.([0-9]+)$" Python_VERSION ${Python_INCLUDE_DIRS})
  set(minor ${CMAKE_MATCH_1})
  set(suffix .cpython-3${minor}-${TENON_MACHINE_TRIPLE}.so)
  if(minor GREATER_EQUAL 12)
    set(suffix .abi3.so)
  endif()
  add_native_module(tenon_python_3_${minor} STABLE_ABI)
  set_target_properties(tenon_python_3_${minor} PROPERTIES SUFFIX ${suffix})
endforeach()

# A wheel's package folder is also the prefix of a whole installation. Links give the build tree,
# and a package that is installed beside the rest, the same shape.
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
file(GLOB files CONFIGURE_DEPENDS tenon/*)
list(FILTER files EXCLUDE REGEX "/__pycache__$")
foreach(file IN LISTS files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

if(TENON_WHEEL)
  install(TARGETS ${modules} LIBRARY DESTINATION .)
elseif(TENON_PYTHON_INSTALL_DIR)
  set(installed ${TENON_PYTHON_INSTALL_DIR}/tenon)
  set(extras ${CMAKE_CURRENT_BINARY_DIR}/installed)
  file(MAKE_DIRECTORY ${extras}/tenon/bin ${extras}/tenon/lib)
  foreach(link bin/tenon lib/tenon)
    string(SUBSTRING ${link} 0 3 folder)
    string(TOUPPER ${folder} kind)
    file(RELATIVE_PATH way ${CMAKE_INSTALL_PREFIX}/${installed}/${folder} ${CMAKE_INSTALL_FULL_${kind}DIR})
    file(CREATE_LINK ${way}/tenon ${extras}/tenon/${link} SYMBOLIC)
  endforeach()
  execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/python_metadata.py
                          ${extras} ${PROJECT_VERSION} COMMAND_ERROR_IS_FATAL ANY)
  file(RELATIVE_PATH way ${CMAKE_INSTALL_PREFIX}/${installed} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET ${modules} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${way})
  install(TARGETS ${modules} LIBRARY DESTINATION ${installed})
  install(DIRECTORY tenon ${extras}/ DESTINATION ${TENON_PYTHON_INSTALL_DIR} PATTERN __pycache__ EXCLUDE)
endif()
