# conda-forge's GCC on glibc 2.28, in the folder that scripts/build-wheel prepares for a processor.

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES MANYLINUX_FOLDER)
cmake_path(GET MANYLINUX_FOLDER FILENAME CMAKE_SYSTEM_PROCESSOR)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${MANYLINUX_FOLDER}/tools/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${MANYLINUX_FOLDER}/tools/bin/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu-g++)

set(CMAKE_FIND_ROOT_PATH ${MANYLINUX_FOLDER}/root)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_FIND_ROOT_PATH})
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_FIND_ROOT_PATH}/usr/lib/pkgconfig)
set(ENV{PKG_CONFIG_PATH} ${CMAKE_FIND_ROOT_PATH}/usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/pkgconfig)

# Only C crosses between Tenon's libraries, and each shows nothing else, so each can have its own
# C++ library. They share libgcc_s, with which glibc unwinds a thread that Python ends.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ -pthread -s")
endforeach()
# Before glibc 2.34 it is a library of its own, which headers of the SDK call.
set(CMAKE_CXX_STANDARD_LIBRARIES -ldl)
