cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-cuda LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)

tenon_plugin_option(cuda enabled)
if(NOT enabled)
  return()
endif()

tenon_add_plugin(cuda LIBRARIES codegen runtime)

# The codegen half asks the driver only for the default architecture.
add_library(tenon_cuda_driver OBJECT driver.cc)
target_link_libraries(tenon_cuda_driver PUBLIC Tenon::abi ${CMAKE_DL_LIBS})

if(TENON_COMPILER)
  target_sources(tenon_cuda_codegen PRIVATE
    codegen/dialect.cc
    codegen/hooks.cc
    codegen/nvrtc.cc
    codegen/tensor_cores.cc
  )
  target_link_libraries(tenon_cuda_codegen PRIVATE tenon_cuda_driver Tenon::sdk)
  if(TENON_WHEEL)
    # Where pip puts NVRTC 13 and 12.
    set(nvidia $ORIGIN/../../../../../nvidia)
    set_property(TARGET tenon_cuda_codegen PROPERTY INSTALL_RPATH ${nvidia}/cu13/lib ${nvidia}/cuda_nvrtc/lib)
  endif()
endif()

target_sources(tenon_cuda_runtime PRIVATE
  runtime/batch.cc
  runtime/device.cc
  runtime/hooks.cc
  runtime/module.cc
  runtime/queue.cc
  runtime/staging.cc
)
target_link_libraries(tenon_cuda_runtime PRIVATE tenon_cuda_driver nlohmann_json::nlohmann_json)
