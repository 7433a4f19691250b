# C++ libraries link only with their like, so these find out what this toolchain can use.

function(_tenon_check_link result source)
  include(CheckCXXSourceCompiles)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE EXECUTABLE)
  set(CMAKE_REQUIRED_LIBRARIES ${ARGN})
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles("${source}" ${result})
endfunction()

# Makes the target PkgConfig::xxhash, unless it is there.
function(tenon_find_xxhash)
  if(NOT TARGET PkgConfig::xxhash)
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
  endif()
endfunction()

# Gives the users of `target` the installed fmt if that links, and otherwise its headers alone.
function(_tenon_use_fmt target)
  # The symbol of `format` names the standard library. Clang and GCC spell the other's differently.
  _tenon_check_link(TENON_LINKS_INSTALLED_FMT [[
    #include <fmt/format.h>
    int main() {
      std::string text = fmt::format("{}", 0);
      fmt::format_to(std::back_inserter(text), "{}", 1);
      return text.empty();
    }
  ]] fmt::fmt)
  if(TENON_LINKS_INSTALLED_FMT)
    target_link_libraries(${target} INTERFACE fmt::fmt)
  else()
    target_link_libraries(${target} INTERFACE fmt::fmt-header-only)
  endif()
endfunction()
