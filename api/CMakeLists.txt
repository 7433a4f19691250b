tenon_expose_headers(api)

if(TENON_COMPILER)
  add_library(tenon_compiler STATIC compile.cc)
  add_library(Tenon::compiler ALIAS tenon_compiler)
  target_link_libraries(tenon_compiler PUBLIC Tenon::sdk Tenon::runtime PRIVATE tenon_compile)
endif()
