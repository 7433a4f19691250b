option(TENON_COMPILER "Build the compiler and the plugins' compiler halves, not only the runtime" ON)

# tenon_plugin_option(<name> <enabled-var> [MISSING <what>...])
#
# Decides whether to build a plugin. TENON_PLUGIN_<NAME> is AUTO (build it unless something is
# MISSING), ON (something missing is an error) or OFF. A plugin that is built alone is ON.
function(tenon_plugin_option name enabled)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" MISSING)
  string(MAKE_C_IDENTIFIER "TENON_PLUGIN_${name}" option)
  string(TOUPPER ${option} option)
  set(default AUTO)
  if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
    set(default ON)
  endif()
  set(${option} ${default} CACHE STRING "Build the ${name} plugin: AUTO, ON or OFF")
  list(JOIN arg_MISSING ", " missing)
  set(${enabled} FALSE PARENT_SCOPE)
  if(NOT ${option})
    message(STATUS "Plugin ${name} is left out: ${option} is OFF")
  elseif(NOT missing)
    set(${enabled} TRUE PARENT_SCOPE)
  elseif(${option} STREQUAL "AUTO")
    message(STATUS "Plugin ${name} is left out: it needs ${missing}")
  else()
    message(FATAL_ERROR "${option} is ON, but plugin ${name} needs ${missing}")
  endif()
endfunction()

# tenon_add_plugin(<name> [LIBRARIES <role>...] [DESTINATION <folder>])
#
# Makes the plugin that ./plugin.toml describes, with ./presets if there are any. Each role becomes
# a module target tenon_<name>_<role> (a `-` becomes `_`) for the caller to give sources; it exports
# only the symbols that the manifest names. The plugin is built in <build folder>/plugins/<name>,
# and installed where Tenon looks for plugins. With DESTINATION it is built in <folder>/<name>
# instead, and is not installed. Without TENON_COMPILER, only the role `runtime` is made. A
# project with no build type gets Release.
function(tenon_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" DESTINATION LIBRARIES)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tenon_add_plugin(${name}) does not take ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    message(STATUS "No build type is given, so it is Release")
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
  if(NOT TENON_COMPILER)
    list(FILTER arg_LIBRARIES INCLUDE REGEX "^runtime$")
  endif()
  set(installed ${TENON_PLUGIN_INSTALL_DIR}/${name})
  if(SKBUILD AND Tenon_PREFIX)
    # In a wheel of its own, the package's folder holds the plugin's.
    set(installed ${name})
  endif()
  if(arg_DESTINATION)
    set(built ${arg_DESTINATION}/${name})
  elseif(DEFINED TENON_PLUGIN_BUILD_DIR)
    set(built ${TENON_PLUGIN_BUILD_DIR}/${name})
  else()
    set(built ${CMAKE_BINARY_DIR}/plugins/${name})
  endif()
  # Unless told otherwise, a plugin is installed into the Tenon that it was built against.
  if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT AND Tenon_PREFIX AND NOT arg_DESTINATION)
    set_property(CACHE CMAKE_INSTALL_PREFIX PROPERTY VALUE ${Tenon_PREFIX})
  endif()

  file(GLOB_RECURSE presets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} presets/*.toml)
  foreach(data_file plugin.toml ${presets})
    configure_file(${data_file} ${built}/${data_file} COPYONLY)
    if(NOT arg_DESTINATION)
      cmake_path(GET data_file PARENT_PATH folder)
      install(FILES ${data_file} DESTINATION ${installed}/${folder})
    endif()
  endforeach()

  # Each library defines only some of the symbols. lld accepts that of patterns, but not of names.
  file(READ plugin.toml manifest)
  string(REGEX MATCHALL "symbol[\"']?[ \t]*=[ \t]*[\"'][A-Za-z0-9_]+" symbols "${manifest}")
  list(TRANSFORM symbols REPLACE ".*[\"'](.*)(.)" "\\1[\\2]")
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: ${symbols}; local: *; };\n")

  foreach(role IN LISTS arg_LIBRARIES)
    string(MAKE_C_IDENTIFIER "tenon_${name}_${role}" target)
    add_library(${target} MODULE)
    set_target_properties(${target} PROPERTIES
      C_VISIBILITY_PRESET hidden
      CXX_VISIBILITY_PRESET hidden
      VISIBILITY_INLINES_HIDDEN ON
      # So that one manifest serves every system.
      SUFFIX .so
      # CMake pads a search path that it will rewrite with an empty entry, which stands for the
      # working directory. So the library has its final one from the start.
      BUILD_WITH_INSTALL_RPATH ON
      INSTALL_RPATH_USE_LINK_PATH ON
      # A generator expression keeps a multi-config generator from adding a folder.
      LIBRARY_OUTPUT_DIRECTORY $<1:${built}>
      LINK_DEPENDS ${exports})
    target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${target} PRIVATE Tenon::abi)
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:--gc-sections
      LINKER:--as-needed)
    if(NOT arg_DESTINATION)
      install(TARGETS ${target} LIBRARY DESTINATION ${installed})
      set_property(GLOBAL APPEND PROPERTY TENON_PLUGIN_LIBRARIES ${target})
    endif()
  endforeach()
endfunction()

# tenon_embed_files(<target> <namespace>::<function> <file>...)
#
# Adds a source to the target that defines `std::map<std::string, std::string> <function>()`, which
# gives the files' contents by their names. The caller declares it.
function(tenon_embed_files target function)
  string(REGEX MATCH "^(.+)::([^:]+)$" matched ${function})
  set(text "#include <map>\n#include <string>\n\nnamespace ${CMAKE_MATCH_1} {\n")
  string(APPEND text "std::map<std::string, std::string> ${CMAKE_MATCH_2}() {\n  return {\n")
  foreach(path IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    cmake_path(GET path FILENAME name)
    file(READ ${path} digits HEX)
    string(LENGTH "${digits}" length)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escapes "${digits}")
    string(APPEND text "      {\"${name}\", std::string(\"${escapes}\", ${length} / 2)},\n")
  endforeach()
  string(MAKE_C_IDENTIFIER ${function} stem)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${stem}.cc)
  file(CONFIGURE OUTPUT ${source} CONTENT "@text@  };\n}\n}\n" @ONLY)
  target_sources(${target} PRIVATE ${source})
endfunction()
