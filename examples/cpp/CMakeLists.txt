cmake_minimum_required(VERSION 3.25)
project(build_graph LANGUAGES CXX)

find_package(Tenon REQUIRED)

add_executable(build_graph build_graph.cc)
target_link_libraries(build_graph PRIVATE Tenon::compiler)
