# What `tenon plugins new` copies, in the build tree where an installation has it.
file(GLOB template_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*)
set(destination ${CMAKE_INSTALL_DATADIR}/tenon/templates)
foreach(template_file IN LISTS template_files)
  cmake_path(GET template_file PARENT_PATH kind)
  configure_file(${template_file} ${PROJECT_BINARY_DIR}/${destination}/${template_file} COPYONLY)
  install(FILES ${template_file} DESTINATION ${destination}/${kind})
endforeach()
