cmake_minimum_required(VERSION 3.25)
project(run-model LANGUAGES C)

find_package(Tenon REQUIRED)
add_executable(run_model run_model.c)
target_link_libraries(run_model PRIVATE Tenon::runtime)
install(TARGETS run_model)
