tenon_expose_headers(abi)

add_library(tenon_abi INTERFACE)
add_library(Tenon::abi ALIAS tenon_abi)
target_include_directories(tenon_abi INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
# The headers of core/support call the last two, which are libraries of their own before glibc 2.34.
target_link_libraries(tenon_abi INTERFACE dlpack::dlpack ${CMAKE_DL_LIBS} pthread)
_tenon_use_fmt(tenon_abi)

# Tenon::artifact provides artifact_format.h, for the runtime that reads and the driver that writes.
find_program(FLATC flatc REQUIRED)
tenon_find_xxhash()
set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/tenon/artifact_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums --gen-object-api -o ${generated}/tenon
          ${CMAKE_CURRENT_SOURCE_DIR}/artifact.fbs
  DEPENDS artifact.fbs)
add_library(tenon_artifact INTERFACE ${generated}/tenon/artifact_generated.h)
add_library(Tenon::artifact ALIAS tenon_artifact)
target_include_directories(tenon_artifact SYSTEM INTERFACE $<BUILD_INTERFACE:${generated}>)
target_link_libraries(tenon_artifact INTERFACE Tenon::abi PkgConfig::xxhash)
