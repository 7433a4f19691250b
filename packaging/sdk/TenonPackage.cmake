# tenon_package_plugin(<name> MAINTAINER <text> [DEPENDS <package>...])
#
# Adds the build target `package`, which makes the Debian package tenon-plugin-<name> of the plugin
# in this folder. Its version and description are the manifest's. It depends on the manifest's ABI,
# on the libraries that the plugin links, and on DEPENDS, such as a driver that it opens.
function(tenon_package_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" MAINTAINER DEPENDS)
  if(DEFINED arg_UNPARSED_ARGUMENTS OR NOT arg_MAINTAINER)
    message(FATAL_ERROR "tenon_package_plugin(${name}) takes MAINTAINER <text> [DEPENDS <package>...]")
  endif()
  # The table [plugin] comes first.
  file(READ plugin.toml manifest)
  set(version 0)
  set(description "a plugin for the Tenon model compiler")
  foreach(key abi description version)
    if(manifest MATCHES "\n[ \t]*${key}[ \t]*=[ \t]*(\"([^\"]*)\"|'([^']*)')")
      set(${key} "${CMAKE_MATCH_2}${CMAKE_MATCH_3}")
    endif()
  endforeach()
  string(REGEX MATCH "^[0-9]+" abi_major "${abi}")
  list(PREPEND arg_DEPENDS "tenon-plugin-abi-${abi_major} (>= ${abi})")

  set(CPACK_GENERATOR DEB)
  set(CPACK_VERBATIM_VARIABLES ON)
  string(REPLACE _ - CPACK_PACKAGE_NAME tenon-plugin-${name})
  set(CPACK_PACKAGE_VERSION "${version}")
  set(CPACK_PACKAGE_CONTACT "${arg_MAINTAINER}")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${name} plugin for the Tenon model compiler")
  set(CPACK_PACKAGE_DESCRIPTION "${description}")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  list(JOIN arg_DEPENDS ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
  # It goes where Debian's Tenon looks, whichever Tenon it was built against.
  set(CPACK_INSTALL_CMAKE_PROJECTS "")
  set(CPACK_INSTALLED_DIRECTORIES "${CMAKE_BINARY_DIR}/plugins/${name}"
      "lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/tenon/plugins/${name}")
  include(CPack)
endfunction()
