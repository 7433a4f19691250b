# Clang for TENON_PROCESSOR, in the system root of Debian 13 that scripts/fetch-cross-libraries
# unpacks.

set(CMAKE_SYSTEM_NAME Linux)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TENON_PROCESSOR)
set(CMAKE_SYSTEM_PROCESSOR ${TENON_PROCESSOR})
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_C_COMPILER_TARGET ${TENON_PROCESSOR}-linux-gnu)
set(CMAKE_CXX_COMPILER_TARGET ${TENON_PROCESSOR}-linux-gnu)

cmake_path(SET CMAKE_SYSROOT NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.cache/${TENON_PROCESSOR}-debian-13)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_SYSROOT}/usr/lib/${TENON_PROCESSOR}-linux-gnu/pkgconfig)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
# The headers of FlatBuffers must be those of this machine's flatc.
set(CMAKE_CXX_FLAGS_INIT "-idirafter /usr/include")

foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld-19)
endforeach()
