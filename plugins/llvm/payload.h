// What the codegen half and the runtime half agree on.
#pragma once

#include <cstdint>
#include <string>

#include "tenon/support/platform.h"

namespace tenon::cpu {

// The payload is the number of kernels, and an ELF shared object that exports "kernel_<entry>".
// That is so for every system. For wasm32 it is a position-independent WebAssembly module.
inline constexpr uint64_t kPayloadFormat = 1;
inline constexpr const char* kKernelPrefix = "kernel_";

// Runs the iterations [begin, end) of a kernel's parallel loop. `slices` points to TenonSlices.
// The result is false if an index was out of range.
using KernelFunction = bool(TENON_ELF_CALL*)(const void* slices, const int64_t* dims, void* scratch,
                                             int64_t begin, int64_t end);

// The x86 extensions that generated code may use, by names that LLVM and
// __builtin_cpu_supports share. Code is compiled for exactly those of them that the target has, so
// the list that an artifact requires is complete.
#define TENON_X86_FEATURES(X) \
  X("sse3");                  \
  X("ssse3");                 \
  X("sse4.1");                \
  X("sse4.2");                \
  X("avx");                   \
  X("avx2");                  \
  X("fma");                   \
  X("f16c");                  \
  X("bmi");                   \
  X("bmi2");                  \
  X("avxvnni");               \
  X("avx512f");               \
  X("avx512vl");              \
  X("avx512bw");              \
  X("avx512vpopcntdq");       \
  X("avx512dq");              \
  X("avx512vnni")

// The same for AArch64, beyond NEON: LLVM's name, and its word and bit of platform::processor_has.
#define TENON_AARCH64_FEATURES(X) \
  X("fullfp16", 0, 10);           \
  X("dotprod", 0, 20);            \
  X("i8mm", 1, 13)

// Those that code uses only where an attribute asks for them.
#define TENON_X86_OPTIONS(X) \
  X("avx512bf16");           \
  X("avx512fp16")
#define TENON_AARCH64_OPTIONS(X) \
  X("bf16", 1, 14);              \
  X("sve", 0, 22)

// SVE code is for vectors of exactly one length, which it requires by this name.
inline std::string sve_length_feature(int64_t bytes) {
  return std::to_string(8 * bytes) + "-bit sve";
}

// RISC-V code needs RV64GC. It may use "v", and then vectors of at least one of these lengths.
inline std::string riscv_length_feature(int64_t bytes) {
  return "zvl" + std::to_string(8 * bytes) + "b";
}
inline constexpr int64_t kWidestVectorBytes = 64;

}  // namespace tenon::cpu
