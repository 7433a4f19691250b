# ONNX Runtime's headers are all that it needs of ONNX Runtime, which loads it.
set(TENON_PROVIDER AUTO CACHE STRING "Build the provider for ONNX Runtime: AUTO, ON or OFF")
if(NOT TENON_PROVIDER)
  message(STATUS "The provider for ONNX Runtime is left out: TENON_PROVIDER is OFF")
  return()
endif()

find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(ONNXRUNTIME_INCLUDE_DIR)
  file(STRINGS ${ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h api REGEX "^#define ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" api ${api})
endif()
if(NOT api GREATER_EQUAL 24 OR NOT TARGET tenon_onnx_messages)
  set(needs "the onnx plugin, and the headers of ONNX Runtime 1.24 or newer (conda-forge's onnxruntime-cpp)")
  if(NOT TENON_PROVIDER STREQUAL "AUTO")
    message(FATAL_ERROR "TENON_PROVIDER is ON, but the provider for ONNX Runtime needs ${needs}")
  endif()
  message(STATUS "The provider for ONNX Runtime is left out: it needs ${needs}")
  return()
endif()

add_library(tenon_onnxruntime_provider MODULE
  claims.cc
  factory.cc
  fused_node.cc
  model_writer.cc
  programs.cc
)
target_include_directories(tenon_onnxruntime_provider SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(tenon_onnxruntime_provider PRIVATE
  tenon_compile tenon_onnx_messages Tenon::artifact nlohmann_json::nlohmann_json)
target_compile_definitions(tenon_onnxruntime_provider PRIVATE TENON_VERSION="${PROJECT_VERSION}")
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(tenon_onnxruntime_provider PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(tenon_onnxruntime_provider PROPERTIES
  LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tenon
  INSTALL_RPATH $ORIGIN/..
  BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS tenon_onnxruntime_provider LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/tenon)
add_dependencies(product tenon_onnxruntime_provider)
