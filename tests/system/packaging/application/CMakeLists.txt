cmake_minimum_required(VERSION 3.25)
project(application LANGUAGES C)

find_package(Tenon 0.1 REQUIRED)

tenon_add_model(scaling MODEL "the model.onnx" OUTPUT models/scaling.tenon CONFIG settings.toml
                TUNING tuning.toml TARGETS "llvm" OPTIONS --dim n=4)

add_executable(application main.c)
target_link_libraries(application PRIVATE Tenon::runtime)
install(FILES $<TARGET_PROPERTY:scaling,TENON_ARTIFACT> TYPE DATA)
