# For a build that may need no library of the machine that runs it: a portable wheel, or Windows.

# Takes these packages as headers alone from one folder, and has find_package accept that.
function(_tenon_use_headers_in folder)
  set(fmt_definitions FMT_HEADER_ONLY)
  # Or else xxHash would be slow wherever it is optimised for size.
  set(PkgConfig_definitions XXH_INLINE_ALL XXH_NO_INLINE_HINTS=0)
  foreach(target IN LISTS ARGN)
    string(REGEX REPLACE "::.*" "" package ${target})
    if(TARGET ${target})
      continue()
    endif()
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    set_target_properties(${target} PROPERTIES
      INTERFACE_INCLUDE_DIRECTORIES "${folder}"
      INTERFACE_COMPILE_DEFINITIONS "${${package}_definitions}")
    if(NOT package STREQUAL PkgConfig)
      set(config "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${package}Config")
      file(WRITE "${config}.cmake" "")
      file(WRITE "${config}Version.cmake" "set(PACKAGE_VERSION_COMPATIBLE TRUE)\n")
    endif()
  endforeach()
endfunction()

# Those that the SDK's headers and sources include.
set(_tenon_sdk_packages dlpack::dlpack fmt::fmt fmt::fmt-header-only nlohmann_json::nlohmann_json
                        PkgConfig::xxhash)
