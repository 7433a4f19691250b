# tenon_add_model(<name> MODEL <file> [OUTPUT <file>] [TARGETS <target>...] [CONFIG <file>]
#                 [TUNING <file>] [OPTIONS <argument>...])
#
# Adds the build target <name>, which compiles a model into OUTPUT: by default <name>.tenon in the
# current binary folder. The target's property TENON_ARTIFACT holds that path. OPTIONS go to
# `tenon compile`, which runs in the current source folder. The model is compiled again only when
# these arguments change, or a file that the compilation read, or Tenon, or a plugin that it used.
function(tenon_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL;OUTPUT;CONFIG;TUNING" "TARGETS;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tenon_add_model(${name}) does not take ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT DEFINED arg_MODEL)
    message(FATAL_ERROR "tenon_add_model(${name}) needs MODEL <file>")
  endif()
  if(NOT DEFINED arg_OUTPUT)
    set(arg_OUTPUT ${name}.tenon)
  endif()
  cmake_path(ABSOLUTE_PATH arg_MODEL NORMALIZE)
  cmake_path(ABSOLUTE_PATH arg_OUTPUT BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} NORMALIZE)
  cmake_path(GET arg_OUTPUT PARENT_PATH folder)

  set(options ${arg_OPTIONS})
  if(DEFINED arg_CONFIG)
    cmake_path(ABSOLUTE_PATH arg_CONFIG NORMALIZE)
    list(APPEND options --config ${arg_CONFIG})
  endif()
  if(DEFINED arg_TUNING)
    cmake_path(ABSOLUTE_PATH arg_TUNING NORMALIZE)
    list(APPEND options --tuning ${arg_TUNING})
  endif()
  if(DEFINED arg_TARGETS)
    list(JOIN arg_TARGETS ", " targets)
    list(APPEND options --target ${targets})
  endif()

  # A program built for another machine needs that machine's runtime, but this one's compiler.
  set(tenon $<TARGET_FILE:Tenon::tenon>)
  if(CMAKE_CROSSCOMPILING)
    find_program(TENON_EXECUTABLE tenon NO_CMAKE_FIND_ROOT_PATH NO_CMAKE_PATH REQUIRED)
    set(tenon ${TENON_EXECUTABLE})
  endif()

  set(depfile ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.tenon.d)
  add_custom_command(
    OUTPUT ${arg_OUTPUT}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${tenon} compile ${arg_MODEL} -o ${arg_OUTPUT} --depfile ${depfile} ${options}
    DEPENDS ${arg_MODEL} ${arg_CONFIG} ${arg_TUNING} ${tenon}
    DEPFILE ${depfile}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Compiling the model ${name}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${arg_OUTPUT})
  set_target_properties(${name} PROPERTIES TENON_ARTIFACT ${arg_OUTPUT})
endfunction()
