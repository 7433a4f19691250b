cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-opengl LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(gles REQUIRED IMPORTED_TARGET egl glesv2)

tenon_add_plugin(opengl LIBRARIES codegen runtime)

target_sources(tenon_opengl_codegen PRIVATE codegen.cc)
target_link_libraries(tenon_opengl_codegen PRIVATE Tenon::sdk)

target_sources(tenon_opengl_runtime PRIVATE runtime/device.cc runtime/hooks.cc runtime/queue.cc)
target_link_libraries(tenon_opengl_runtime PRIVATE PkgConfig::gles)

if(PROJECT_IS_TOP_LEVEL)
  enable_testing()
  add_test(NAME conformance COMMAND Tenon::tenon plugins check ${PROJECT_BINARY_DIR}/plugins/opengl)
  tenon_package_plugin(opengl MAINTAINER "Tenon maintainers <tenon@example.org>")
endif()
