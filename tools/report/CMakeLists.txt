tenon_expose_headers(report)

file(GLOB page_sources CONFIGURE_DEPENDS page/*)
add_custom_command(
  OUTPUT page_text.cc
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/page -DOUTPUT=page_text.cc
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_page.cmake
  DEPENDS embed_page.cmake ${page_sources}
  VERBATIM)

add_library(tenon_report STATIC page.cc page_text.cc)
target_link_libraries(tenon_report PUBLIC Tenon::abi PRIVATE nlohmann_json::nlohmann_json)
set_target_properties(tenon_report PROPERTIES UNITY_BUILD OFF)
