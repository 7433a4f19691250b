# Headers alone, which Tenon::abi brings along.
string(TOLOWER ${CMAKE_SYSTEM_NAME} port)
if(NOT IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${port})
  message(FATAL_ERROR "Tenon has no port to ${CMAKE_SYSTEM_NAME}; core/support/platform.h says what one takes")
endif()
tenon_expose_headers(support . ${port})
