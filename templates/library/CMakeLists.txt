cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-my-plugin LANGUAGES CXX)

find_package(Tenon REQUIRED)

# Makes a library for each role in plugin.toml, which exports its hooks and nothing else.
tenon_add_plugin(my-plugin LIBRARIES codegen runtime)

target_sources(tenon_my_plugin_codegen PRIVATE codegen.cc)
target_link_libraries(tenon_my_plugin_codegen PRIVATE Tenon::sdk)

# Link your library here.
target_sources(tenon_my_plugin_runtime PRIVATE runtime.cc)

# `cmake --build build --target package` makes a Debian package of it.
tenon_package_plugin(my-plugin MAINTAINER "Your name <you@example.com>")
