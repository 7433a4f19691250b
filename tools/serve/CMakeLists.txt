tenon_expose_headers(serve)

add_library(tenon_serve STATIC
  array.cc
  artifact_pieces.cc
  artifact_store.cc
  channel.cc
  connection.cc
  device_checks.cc
  isolation.cc
  library_checks.cc
  model.cc
  requests.cc
  server.cc
  worker.cc
)
target_link_libraries(tenon_serve
  PUBLIC Tenon::runtime
  PRIVATE Tenon::artifact nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(tenon_serve PRIVATE
  TENON_MACHINE_TRIPLE="${TENON_MACHINE_TRIPLE}" TENON_VERSION="${PROJECT_VERSION}")
# Its time goes to the models and to system calls.
target_compile_options(tenon_serve PRIVATE $<$<CONFIG:Release>:-Os>)
