# What find_package(Tenon) and pkg-config find. The build tree gets the same files, so that it can
# serve as a prefix too.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)
set(source_folder src/tenon)
set(layer_ir ${PROJECT_SOURCE_DIR}/core/ir)
set(layer_sdk ${PROJECT_SOURCE_DIR}/sdk)

file(STRINGS headers.txt headers REGEX "^[a-z]")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS headers.txt)

# The build tree has a link to each header, under the name by which it is included.
set(links ${PROJECT_BINARY_DIR}/include/tenon)
function(install_headers destination)
  foreach(header IN LISTS ARGN)
    cmake_path(GET header PARENT_PATH folder)
    file(READ_SYMLINK ${links}/${header} file)
    install(FILES ${file} DESTINATION ${destination}/${folder})
  endforeach()
endfunction()

if(NOT TENON_COMPILER)
  list(FILTER headers EXCLUDE REGEX "^ir/")
endif()
install_headers(${CMAKE_INSTALL_INCLUDEDIR}/tenon ${headers})

# The SDK comes both compiled and as source, for toolchains that cannot link the former.
set(sdk_sources "")
if(TARGET tenon_sdk)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${source_folder})
  set(archives tenon_compile tenon_compiler tenon_driver tenon_ir tenon_passes tenon_recipe
               tenon_report tenon_sdk)
  set_target_properties(${archives} PROPERTIES
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  install(TARGETS ${archives})
  add_dependencies(product ${archives})

  foreach(layer ir sdk)
    file(CREATE_LINK ${layer_${layer}} ${PROJECT_BINARY_DIR}/${source_folder}/${layer} SYMBOLIC)
    install(DIRECTORY ${layer_${layer}}/ DESTINATION ${source_folder}/${layer}
            FILES_MATCHING PATTERN *.cc PATTERN runtime EXCLUDE)
    file(GLOB_RECURSE all_headers RELATIVE ${links} ${links}/${layer}/*.h)
    install_headers(${source_folder} ${all_headers})
    get_target_property(sources tenon_${layer} SOURCES)
    list(TRANSFORM sources PREPEND ${layer}/)
    list(APPEND sdk_sources ${sources})
  endforeach()
endif()

if(TENON_HEADER_LIBRARIES)
  foreach(library dlpack fmt nlohmann)
    install(DIRECTORY ${TENON_HEADER_LIBRARIES}/${library} TYPE INCLUDE)
  endforeach()
  install(FILES ${TENON_HEADER_LIBRARIES}/xxhash.h TYPE INCLUDE)
  set(holds_its_dependencies TRUE)
endif()

set(compiler_needs ${xxhash_LIBRARIES})
# Some systems have toml++ as headers alone.
get_target_property(toml_kind tomlplusplus::tomlplusplus TYPE)
if(NOT toml_kind STREQUAL INTERFACE_LIBRARY)
  list(APPEND compiler_needs tomlplusplus)
endif()

set(built ${PROJECT_BINARY_DIR}/${package_folder})
configure_package_config_file(TenonConfig.cmake.in ${built}/TenonConfig.cmake
  INSTALL_DESTINATION ${package_folder}
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR source_folder
  NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${built}/TenonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
foreach(module ${PROJECT_SOURCE_DIR}/cmake/TenonHeaderOnly.cmake
               ${PROJECT_SOURCE_DIR}/cmake/TenonLinking.cmake TenonPackage.cmake
               ${PROJECT_SOURCE_DIR}/cmake/TenonPlugin.cmake TenonModel.cmake TenonSdk.cmake)
  configure_file(${module} ${built} COPYONLY)
endforeach()
install(DIRECTORY ${built}/ DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries
     ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_file ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pkgconfig/tenon-runtime.pc)
configure_file(tenon-runtime.pc.in ${pc_file} @ONLY)
install(FILES ${pc_file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
