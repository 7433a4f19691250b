cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-cublas LANGUAGES CXX)

find_package(Tenon REQUIRED)

tenon_plugin_option(cublas enabled)
if(NOT enabled)
  return()
endif()

tenon_add_plugin(cublas LIBRARIES codegen runtime)

if(TENON_COMPILER)
  target_sources(tenon_cublas_codegen PRIVATE codegen.cc)
  target_link_libraries(tenon_cublas_codegen PRIVATE Tenon::sdk)
endif()

target_sources(tenon_cublas_runtime PRIVATE runtime/api.cc runtime/loader.cc runtime/product.cc)
target_link_libraries(tenon_cublas_runtime PRIVATE ${CMAKE_DL_LIBS})
if(TENON_WHEEL)
  # Where pip puts cuBLAS 13 and 12.
  set(nvidia $ORIGIN/../../../../../nvidia)
  set_property(TARGET tenon_cublas_runtime PROPERTY INSTALL_RPATH ${nvidia}/cu13/lib ${nvidia}/cublas/lib)
endif()
