cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-compute-library LANGUAGES CXX)

find_package(Tenon REQUIRED)

# The codegen half needs no Arm library, and is all that another processor has a use for.
set(roles codegen)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  list(APPEND roles runtime)
  # Debian's pkg-config files name the wrong libraries. The archives give the plugin a copy of its
  # own: the library's scheduler is a global, and the application may be using the shared one's.
  find_library(ARM_COMPUTE_ARCHIVE arm_compute-static)
  find_path(ARM_COMPUTE_INCLUDE_DIR arm_compute/runtime/IScheduler.h)
  set(archives ${ARM_COMPUTE_ARCHIVE})
  if(ARM_COMPUTE_ARCHIVE)
    # Its headers do not say. The plugin works around faults of the releases that are tested.
    file(STRINGS ${ARM_COMPUTE_ARCHIVE} release REGEX "arm_compute_version=v[0-9]" LIMIT_COUNT 1)
    string(REGEX MATCH "=v(20\\.08|24\\.11)" release "${release}")
    string(REGEX REPLACE "[^0-9]" "" release "${release}")
  endif()
  if(release EQUAL 2008)
    find_library(ARM_COMPUTE_CORE_ARCHIVE arm_compute_core-static REQUIRED)
    list(APPEND archives ${ARM_COMPUTE_CORE_ARCHIVE})
  endif()
  if(NOT release OR NOT ARM_COMPUTE_INCLUDE_DIR)
    set(missing "the Arm Compute Library 20.08 or 24.11 (libarm-compute-dev)")
  endif()
elseif(NOT TENON_COMPILER)
  set(missing "a 64-bit Arm processor")
endif()
tenon_plugin_option(compute-library enabled MISSING ${missing})
if(NOT enabled)
  return()
endif()

tenon_add_plugin(compute-library LIBRARIES ${roles})

if(TENON_COMPILER)
  target_sources(tenon_compute_library_codegen PRIVATE codegen.cc quantized.cc)
  target_link_libraries(tenon_compute_library_codegen PRIVATE Tenon::sdk)
endif()

if(NOT runtime IN_LIST roles)
  return()
endif()

# The library's headers declare a namespace `requires`, so what includes them must be C++17. Linking
# Tenon::abi would raise that, so only its headers are taken.
add_library(tenon_compute_library_calls OBJECT
  runtime/buffer.cc
  runtime/functions.cc
  runtime/scheduler.cc
  runtime/session.cc
  runtime/step.cc
  runtime/winograd_guard.cc
)
set_target_properties(tenon_compute_library_calls PROPERTIES
  CXX_STANDARD 17
  CXX_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(tenon_compute_library_calls PRIVATE TENON_ARM_COMPUTE_RELEASE=${release})
target_compile_options(tenon_compute_library_calls PRIVATE -ftree-vectorize)
target_include_directories(tenon_compute_library_calls PRIVATE
  . $<TARGET_PROPERTY:Tenon::abi,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(tenon_compute_library_calls SYSTEM PRIVATE ${ARM_COMPUTE_INCLUDE_DIR})

target_sources(tenon_compute_library_runtime PRIVATE runtime/loader.cc)
target_link_libraries(tenon_compute_library_runtime PRIVATE
  tenon_compute_library_calls ${archives})
