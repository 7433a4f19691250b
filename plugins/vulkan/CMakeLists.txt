cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-vulkan LANGUAGES CXX)

find_package(Tenon REQUIRED)
find_package(nlohmann_json REQUIRED)
tenon_find_xxhash()

find_package(PkgConfig REQUIRED)
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h)
# Debian's CMake package for glslang is a fatal error unless its command is installed too, and
# glslang's own releases have nothing else.
pkg_check_modules(spirv QUIET spirv)
find_library(glslang_resources glslang-default-resource-limits HINTS ${spirv_LIBRARY_DIRS})
if(spirv_FOUND)
  # These static libraries refer to one another.
  set(glslang "$<LINK_GROUP:RESCAN,${spirv_LINK_LIBRARIES};${glslang_resources}>")
else()
  find_package(glslang CONFIG QUIET)
  set(glslang glslang::SPIRV glslang::glslang-default-resource-limits)
endif()
if(NOT VULKAN_INCLUDE_DIR)
  list(APPEND missing "the Vulkan headers (libvulkan-dev)")
endif()
if(TENON_COMPILER AND NOT ((spirv_FOUND OR glslang_FOUND) AND glslang_resources))
  list(APPEND missing "glslang and SPIRV-Tools (glslang-dev, spirv-tools)")
endif()
tenon_plugin_option(vulkan enabled MISSING ${missing})
if(NOT enabled)
  return()
endif()

tenon_add_plugin(vulkan LIBRARIES codegen runtime)

target_sources(tenon_vulkan_runtime PRIVATE
  payload.cc
  runtime/api.cc
  runtime/device.cc
  runtime/hooks.cc
  runtime/memory.cc
  runtime/module.cc
  runtime/physical_device.cc
  runtime/queue.cc
  runtime/recording.cc
  runtime/requirements.cc
  runtime/shader_modes.cc
  runtime/staging.cc
  spirv_words.cc
)
target_include_directories(tenon_vulkan_runtime SYSTEM PRIVATE ${VULKAN_INCLUDE_DIR})
target_link_libraries(tenon_vulkan_runtime PRIVATE
  PkgConfig::xxhash nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

if(NOT TENON_COMPILER)
  return()
endif()

target_sources(tenon_vulkan_codegen PRIVATE
  codegen/cooperative_matrices.cc
  codegen/glsl.cc
  codegen/hooks.cc
  codegen/spirv.cc
  payload.cc
  spirv_words.cc
)
target_include_directories(tenon_vulkan_codegen SYSTEM PRIVATE ${spirv_INCLUDE_DIRS})
target_link_libraries(tenon_vulkan_codegen PRIVATE Tenon::sdk ${glslang})
