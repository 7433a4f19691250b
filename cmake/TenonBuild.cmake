# Settings that every target of this tree shares.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Only this type of build chooses how to optimise. With None, a packager's flags stand alone.
if(CMAKE_CXX_FLAGS_RELEASE STREQUAL "-O3 -DNDEBUG")
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
endif()

# Most of a small file's time goes to the standard library's headers, in the compiler and in
# clang-tidy alike. So a target's sources are compiled in batches, and may not share private names.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile each target's sources in batches")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 8)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
                    -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 raises these falsely inside std::string, std::optional and std::variant.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()

set(TENON_SANITIZE "" CACHE STRING "What to give clang's -fsanitize")
if(TENON_SANITIZE)
  add_compile_definitions(TENON_SANITIZED _GLIBCXX_ASSERTIONS)
  # The two checks left out need one copy of each type's description, and each plugin has its own.
  add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer -fsanitize=${TENON_SANITIZE}
                      -fno-sanitize=function,vptr -fno-sanitize-recover=all)
  # Plugins may leave no symbol undefined, so the sanitizer is a library that they all link.
  # -frtlib-add-rpath misses the folder that Debian keeps it in.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-resource-dir
                  OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
  add_link_options(-fsanitize=${TENON_SANITIZE} -shared-libsan -frtlib-add-rpath
                   LINKER:-rpath,${resources}/lib/linux)
endif()

string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR}-${CMAKE_SYSTEM_NAME}-gnu" TENON_MACHINE_TRIPLE)

# The build tree has the shape of an installation, so the same relative paths hold in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(TENON_PLUGIN_INSTALL_DIR ${CMAKE_INSTALL_LIBDIR}/tenon/plugins)
set(TENON_PLUGIN_BUILD_DIR ${PROJECT_BINARY_DIR}/${TENON_PLUGIN_INSTALL_DIR})

# Each plugin is a project that can be built alone. Here, its find_package(Tenon) has nothing to add.
file(WRITE ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/TenonConfig.cmake "")

if(TENON_CCACHE)
  find_program(CCACHE ccache)
  if(CCACHE)
    # With a base directory, other checkouts share the cache.
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
        CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
  endif()
endif()

# Headers are included by the names that an installation gives them, which need not be their paths.
file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/include)

# tenon_expose_headers(<name> [<folder>...])
#
# Makes the headers of the folders, or else of the current one, includable as "tenon/<name>/...".
function(tenon_expose_headers name)
  set(folders ${ARGN})
  if(NOT folders)
    set(folders .)
  endif()
  list(TRANSFORM folders APPEND /*.h)
  file(GLOB headers CONFIGURE_DEPENDS ${folders})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/tenon/${name})
  foreach(header IN LISTS headers)
    cmake_path(GET header FILENAME file)
    file(CREATE_LINK ${header} ${PROJECT_BINARY_DIR}/include/tenon/${name}/${file} SYMBOLIC)
  endforeach()
endfunction()
