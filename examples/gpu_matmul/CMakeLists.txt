cmake_minimum_required(VERSION 3.25)
project(tenon-plugin-blocked LANGUAGES CXX)

find_package(Tenon REQUIRED)

tenon_add_plugin(blocked LIBRARIES codegen)
target_sources(tenon_blocked_codegen PRIVATE codegen.cc)
target_link_libraries(tenon_blocked_codegen PRIVATE Tenon::sdk)
