# What a feedstock takes from conda-forge's pinning. These choices also check Clang, and a release of
# LLVM between those of `make test` and `make test-toolchain`.
c_compiler: [clang]
c_compiler_version: ["21"]
cxx_compiler: [clangxx]
cxx_compiler_version: ["21"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
llvm: ["21.1.8"]
python: ["3.13"]
