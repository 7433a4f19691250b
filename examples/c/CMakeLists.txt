cmake_minimum_required(VERSION 3.25)
project(classify LANGUAGES C)

find_package(Tenon REQUIRED)

tenon_add_model(digits MODEL ../demo/digits.onnx)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE Tenon::runtime)

add_executable(generate generate.c)
target_link_libraries(generate PRIVATE Tenon::runtime)
