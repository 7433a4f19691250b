cmake_minimum_required(VERSION 3.25)

project(Tenon VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A compiler for machine-learning models whose targets are plugins")

option(TENON_TESTS "Build the tests" ON)
option(TENON_CCACHE "Compile through ccache where it is installed" OFF)
set(TENON_WHEEL "${SKBUILD}" CACHE BOOL "The prefix is the folder of the Python package")
set(TENON_HEADER_LIBRARIES "" CACHE PATH "Take the small libraries from here, as headers alone")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(TenonBuild)
include(TenonLinking)
include(TenonPlugin)

if(TENON_HEADER_LIBRARIES)
  include(TenonHeaderOnly)
  _tenon_use_headers_in(${TENON_HEADER_LIBRARIES} ${_tenon_sdk_packages} CLI11::CLI11
                        tomlplusplus::tomlplusplus)
endif()
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(dlpack REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)

# Everything that is installed, and nothing that only the tests need.
add_custom_target(product)

set(parts core/abi core/support core/runtime api sdk config)
# The command starts processes as POSIX does.
if(UNIX)
  list(APPEND parts tools/report tools/serve tools/cli)
endif()
if(TENON_COMPILER)
  list(APPEND parts core/ir core/passes core/driver tools/recipe tools/compile tools/verify
                    tools/tune tools/quantize tools/conformance templates)
endif()
foreach(part IN LISTS parts)
  add_subdirectory(${part})
endforeach()

add_subdirectory(packaging/sdk)

file(GLOB plugin_lists CONFIGURE_DEPENDS plugins/*/CMakeLists.txt)
foreach(plugin_list IN LISTS plugin_lists)
  cmake_path(GET plugin_list PARENT_PATH plugin_folder)
  add_subdirectory(${plugin_folder})
endforeach()
get_property(plugin_libraries GLOBAL PROPERTY TENON_PLUGIN_LIBRARIES)
if(plugin_libraries)
  add_dependencies(product ${plugin_libraries})
endif()

if(TENON_COMPILER)
  add_subdirectory(tools/onnxruntime)
endif()
add_subdirectory(python)

# The tests make their artifacts with the compiler.
if(TENON_TESTS AND TENON_COMPILER)
  enable_testing()
  add_subdirectory(tests)
endif()
