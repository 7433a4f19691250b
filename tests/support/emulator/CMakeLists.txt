# Stand-ins for vendors' libraries, which tests/support/emulator.py puts on the loader's path.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# Kernels take the time, so the rest is built quickly.
add_compile_options(-Og)
# They switch stacks in a way that sanitizers cannot follow.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)

# Clang refuses the attributes of a GPU's kernel on a host's function, where GCC ignores them.
find_program(EMULATOR_COMPILER g++ REQUIRED)

add_library(emulator STATIC driver.cc grid.cc memory.cc program.cc rejection.cc)
target_link_libraries(emulator PUBLIC Tenon::abi PRIVATE PkgConfig::xxhash ${CMAKE_DL_LIBS})
target_compile_definitions(emulator PRIVATE
  EMULATOR_COMPILER="${EMULATOR_COMPILER}"
  EMULATOR_DEVICE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/device"
  EMULATOR_BUILD_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")

function(add_stand_in source file)
  cmake_path(GET source STEM stem)
  add_library(emulator_${stem} MODULE ${source} ${ARGN})
  set_target_properties(emulator_${stem} PROPERTIES OUTPUT_NAME ${file} PREFIX "" SUFFIX "")
  target_link_libraries(emulator_${stem} PRIVATE emulator)
  # Under the real library's name, so that the loader takes it for that wherever it was opened.
  target_link_options(emulator_${stem} PRIVATE LINKER:--no-undefined LINKER:-soname,${file})
endfunction()

add_stand_in(libcuda.cc libcuda.so.1)
add_stand_in(libcublaslt.cc libcublasLt.so.13)
add_stand_in(libnvrtc.cc libnvrtc.so.13)
add_stand_in(libamdhip64.cc libamdhip64.so.7)
add_stand_in(metal.cc Metal objc.cc)
