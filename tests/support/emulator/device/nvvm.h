// NVVM's intrinsics, for LLVM IR that tests/support/retargeted_ir.py compiles for the host.
#pragma once

#include "cuda.h"

namespace tenon::emulator {

union Slot {
  int integer;
  unsigned bits;
  float real;
  unsigned char* address;
};

template <auto Multiply, auto Sum>
auto multiply_slots(const Slot* x, int line) {
  return Multiply(x[0].bits, x[1].bits, x[2].bits, x[3].bits, x[4].bits, x[5].bits, x[6].*Sum,
                  x[7].*Sum, x[8].*Sum, x[9].*Sum, line);
}

// A copy reads all its bytes, or none.
inline void copy_slots(const Slot* x, unsigned bytes) {
  if (x[2].bits != 0 && x[2].bits != bytes) __builtin_trap();
  start_copy(x[0].address, x[2].bits == 0 ? nullptr : x[1].address, bytes);
}

inline unsigned shuffle_slots(const Slot* x, int line) {
  if (x[3].bits != 31) __builtin_trap();
  return __shfl_xor_sync(x[0].bits, x[1].bits, x[2].integer, line);
}

}  // namespace tenon::emulator

// The operands are `x`, and `line` tells one call from another.
#define EMULATOR_STATEMENT(name, ...)                                                     \
  extern "C" void nvvm_##name([[maybe_unused]] const tenon::emulator::Slot* x,            \
                              [[maybe_unused]] void* result, [[maybe_unused]] int line) { \
    using namespace tenon::emulator;                                                      \
    __VA_ARGS__;                                                                          \
  }
#define EMULATOR_VALUE(name, ...) \
  EMULATOR_STATEMENT(name, const auto y = __VA_ARGS__; __builtin_memcpy(result, &y, sizeof y))

EMULATOR_VALUE(read_ptx_sreg_tid_x, threadIdx.x)
EMULATOR_VALUE(read_ptx_sreg_ctaid_x, blockIdx.x)
EMULATOR_VALUE(read_ptx_sreg_ctaid_y, blockIdx.y)
EMULATOR_VALUE(read_ptx_sreg_ctaid_z, blockIdx.z)
EMULATOR_STATEMENT(barrier0, __syncthreads(line))
EMULATOR_STATEMENT(barrier_cta_sync_aligned_all, __syncthreads(line))
EMULATOR_VALUE(shfl_sync_bfly_i32, shuffle_slots(x, line))
EMULATOR_VALUE(shfl_sync_bfly_f32, shuffle_slots(x, line))

EMULATOR_VALUE(dp4a, __dp4a(x[0].integer, x[1].integer, x[2].integer))
EMULATOR_VALUE(ex2_approx_ftz_f, quick_exp2(x[0].real))
EMULATOR_VALUE(ex2_approx_ftz_f32, quick_exp2(x[0].real))
EMULATOR_VALUE(f2tf32_rna, round_to_tf32(x[0].bits))
// By the PTX manual's "cvt", the first operand goes to the upper half.
EMULATOR_VALUE(ff2f16x2_rn, narrow_to_f16_pair(x[1].real, x[0].real))
EMULATOR_VALUE(ff2bf16x2_rn, narrow_to_bf16_pair(x[1].real, x[0].real))

EMULATOR_STATEMENT(cp_async_ca_shared_global_4_s, copy_slots(x, 4))
EMULATOR_STATEMENT(cp_async_cg_shared_global_16_s, copy_slots(x, 16))
EMULATOR_STATEMENT(cp_async_commit_group, group_copies(line))
EMULATOR_STATEMENT(cp_async_wait_group, finish_copies(x[0].bits))
EMULATOR_VALUE(ldmatrix_sync_aligned_m8n8_x4_b16_p3, load_blocks<0>(x[0].address, line))
EMULATOR_VALUE(ldmatrix_sync_aligned_m8n8_x4_trans_b16_p3,
               load_transposed_blocks<0>(x[0].address, line))
EMULATOR_VALUE(mma_m16n8k16_row_col_f32_f32, multiply_slots<multiply_f16, &Slot::real>(x, line))
EMULATOR_VALUE(mma_m16n8k16_row_col_bf16, multiply_slots<multiply_bf16, &Slot::real>(x, line))
EMULATOR_VALUE(mma_m16n8k8_row_col_tf32, multiply_slots<multiply_f32, &Slot::real>(x, line))
EMULATOR_VALUE(mma_m16n8k32_row_col_s8, multiply_slots<multiply_bytes, &Slot::integer>(x, line))
