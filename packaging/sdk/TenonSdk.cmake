# The C++ part of find_package(Tenon).
#
# A plugin may use any compiler and standard library. Where the installed fmt or SDK does not link
# with those, the plugin compiles its own copy.

include("${CMAKE_CURRENT_LIST_DIR}/TenonLinking.cmake")

target_compile_features(Tenon::abi INTERFACE cxx_std_20)
_tenon_use_fmt(Tenon::abi)

# An installation without the compiler has no SDK.
if(NOT _tenon_sources)
  return()
endif()

set(_tenon_archives "${_tenon_libraries}/libtenon_sdk.a" "${_tenon_libraries}/libtenon_ir.a")
# This function's symbol spells out the standard library's strings and containers.
_tenon_check_link(TENON_LINKS_INSTALLED_SDK [[
  #include <tenon/ir/shape.h>
  int main() { return tenon::to_string(tenon::Shape()).empty(); }
]] ${_tenon_archives} Tenon::abi)

add_library(Tenon::sdk INTERFACE IMPORTED)
if(TENON_LINKS_INSTALLED_SDK)
  # As targets, the archives come before the libraries that they need, which --as-needed would drop.
  set(_tenon_below Tenon::abi)
  foreach(part ir sdk)
    add_library(Tenon::installed_${part} STATIC IMPORTED)
    set_target_properties(Tenon::installed_${part} PROPERTIES
      IMPORTED_LOCATION "${_tenon_libraries}/libtenon_${part}.a"
      INTERFACE_LINK_LIBRARIES ${_tenon_below})
    set(_tenon_below Tenon::installed_${part})
  endforeach()
  target_link_libraries(Tenon::sdk INTERFACE Tenon::installed_sdk)

  # The compiler is not installed as source, so only this kind of toolchain has it.
  add_library(Tenon::compiler INTERFACE IMPORTED)
  foreach(part compiler compile recipe driver passes report)
    target_link_libraries(Tenon::compiler INTERFACE "${_tenon_libraries}/libtenon_${part}.a")
  endforeach()
  target_link_libraries(Tenon::compiler INTERFACE Tenon::sdk Tenon::runtime ${_tenon_compiler_needs})
  return()
endif()

function(_tenon_compile_layer layer)
  set(target tenon_${layer}_from_source)
  if(TARGET ${target})
    return()
  endif()
  list(FILTER _tenon_sources INCLUDE REGEX "^${layer}/")
  list(TRANSFORM _tenon_sources PREPEND "${_tenon_source_folder}/")
  add_library(${target} STATIC EXCLUDE_FROM_ALL ${_tenon_sources})
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    POSITION_INDEPENDENT_CODE ON
    UNITY_BUILD ON
    UNITY_BUILD_BATCH_SIZE 8)
  target_include_directories(${target} PRIVATE "${_tenon_source_folder}/..")
  # The project's own warnings are not meant for these sources.
  target_compile_options(${target} PRIVATE -w -ffunction-sections -fdata-sections)
  target_link_libraries(${target} PRIVATE Tenon::abi nlohmann_json::nlohmann_json)
endfunction()

message(STATUS "This toolchain cannot link the installed Tenon::sdk, so it will compile its own")
find_package(nlohmann_json REQUIRED)
_tenon_compile_layer(ir)
_tenon_compile_layer(sdk)
target_link_libraries(Tenon::sdk INTERFACE tenon_sdk_from_source tenon_ir_from_source Tenon::abi)
