cmake_minimum_required(VERSION 3.25)
project(training LANGUAGES C CXX)

find_package(Tenon REQUIRED)

add_executable(compile_step compile_step.cc)
target_link_libraries(compile_step PRIVATE Tenon::compiler)

add_custom_command(OUTPUT step.tenon COMMAND compile_step step.tenon DEPENDS compile_step)
add_custom_target(step ALL DEPENDS step.tenon)

add_executable(train train.c)
target_link_libraries(train PRIVATE Tenon::runtime m)
