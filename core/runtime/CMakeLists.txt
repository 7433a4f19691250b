tenon_expose_headers(runtime)

add_library(tenon_threads STATIC thread_pool.cc)
target_link_libraries(tenon_threads PUBLIC Tenon::abi Threads::Threads)
if(WIN32)
  target_link_libraries(tenon_threads PUBLIC synchronization)
endif()

add_library(
  tenon_runtime SHARED
  api.cc
  artifact_file.cc
  attributes.cc
  backend.cc
  binding.cc
  buffer.cc
  config.cc
  config_schema.cc
  config_trust.cc
  describe.cc
  device.cc
  dim_maxima.cc
  dims.cc
  document.cc
  library.cc
  locations.cc
  metadata.cc
  model.cc
  plugin.cc
  ports.cc
  program.cc
  registry.cc
  session.cc
  shared_session.cc
  signature.cc
  state.cc
  workspace.cc)
add_library(Tenon::runtime ALIAS tenon_runtime)
target_link_libraries(
  tenon_runtime
  PUBLIC Tenon::abi
  PRIVATE tenon_threads Tenon::artifact nlohmann_json::nlohmann_json
          tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(tenon_runtime PROPERTIES VERSION 1.1.0 SOVERSION 1 LINK_DEPENDS ${exports})
target_link_options(tenon_runtime PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)

# Windows finds a program's libraries beside it.
set(library_folder ${CMAKE_INSTALL_FULL_LIBDIR})
if(WIN32)
  set(library_folder ${CMAKE_INSTALL_FULL_BINDIR})
endif()

# A folder inside the installation is found from the library's own, so that the whole can be moved.
function(tenon_folder_from_library folder result)
  cmake_path(IS_PREFIX CMAKE_INSTALL_PREFIX ${folder} NORMALIZE is_inside)
  if(is_inside)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${library_folder})
  endif()
  set(${result} ${folder} PARENT_SCOPE)
endfunction()
tenon_folder_from_library(${CMAKE_INSTALL_FULL_DATADIR}/tenon data_folder)
tenon_folder_from_library(${CMAKE_INSTALL_FULL_SYSCONFDIR}/tenon config_folder)
tenon_folder_from_library(${CMAKE_INSTALL_FULL_LIBDIR}/tenon/plugins plugin_folder)
target_compile_definitions(tenon_runtime PRIVATE
  TENON_ARCHITECTURE="${CMAKE_SYSTEM_PROCESSOR}"
  TENON_CONFIG_FOLDER="${config_folder}"
  TENON_DATA_FOLDER="${data_folder}"
  TENON_MACHINE_TRIPLE="${TENON_MACHINE_TRIPLE}"
  TENON_PLUGIN_FOLDER="${plugin_folder}")

# It deals mostly in JSON and paths, outside any run, and is smaller and quicker to compile this way.
target_compile_options(tenon_runtime PRIVATE $<$<CONFIG:Release>:-Os>)

install(TARGETS tenon_runtime)
add_dependencies(product tenon_runtime)
