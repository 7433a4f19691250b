# Debian's cross compiler for 64-bit Arm, with the libraries that scripts/fetch-cross-libraries
# unpacks. Libraries that are headers alone come from this machine's own packages.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

cmake_path(SET unpacked NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.cache/aarch64)
set(TENON_AARCH64_LIBRARIES ${unpacked} CACHE PATH "The folder of the unpacked arm64 packages")

list(APPEND CMAKE_PREFIX_PATH ${TENON_AARCH64_LIBRARIES}/usr)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${TENON_AARCH64_LIBRARIES})
set(ENV{PKG_CONFIG_LIBDIR} ${TENON_AARCH64_LIBRARIES}/usr/lib/aarch64-linux-gnu/pkgconfig)

# The linker looks there for the libraries that those need in turn.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "\"-Wl,-rpath-link,${TENON_AARCH64_LIBRARIES}/lib/aarch64-linux-gnu\" \
\"-Wl,-rpath-link,${TENON_AARCH64_LIBRARIES}/usr/lib/aarch64-linux-gnu\"")
endforeach()
