// What clang gives HIP source for an AMD GPU when it includes none of ROCm's headers.
#pragma once

#include "common.h"

#define __global__
#define __device__
#define __shared__ EMULATOR_SHARED

#define __builtin_amdgcn_workitem_id_x() ::tenon::emulator::thread.local_id.x
#define __builtin_amdgcn_workgroup_id_x() ::tenon::emulator::thread.group_id.x
#define __builtin_amdgcn_workgroup_id_y() ::tenon::emulator::thread.group_id.y
#define __builtin_amdgcn_workgroup_id_z() ::tenon::emulator::thread.group_id.z

#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_sched_barrier(movable)
#define __builtin_amdgcn_s_barrier() ::tenon::emulator::thread.barrier(__LINE__)

// The address counts bytes, and wraps at the end of the wavefront.
#define __builtin_amdgcn_ds_bpermute(address, value) \
  ::tenon::emulator::shuffle<int>(                   \
      value, ((address) >> 2) % ::tenon::emulator::thread.subgroup_size, __LINE__)

#define __builtin_amdgcn_exp2f(x) ::tenon::emulator::exp2_without_subnormals(x)

namespace tenon::emulator {

// One lane's registers in a product of 16 by 16 matrices: D = A B + C.
template <typename Factors, typename Sums>
struct MatrixRegisters {
  Factors a, b;
  Sums c;
};

template <typename Factors>
unsigned short bits_at(const Factors& factors, unsigned i) {
  return reinterpret_cast<const unsigned short*>(&factors)[i];
}

// By CDNA's ISA guide, for V_MFMA_F32_16X16X16: lane 16(k / 4) + i holds A[i][k], lane
// 16(k / 4) + j holds B[k][j], and lane 16(i / 4) + j holds D[i][j], each as item k % 4 or i % 4.
template <float (*kWiden)(unsigned), typename Record>
void mfma(Record* const* lanes, unsigned count) {
  if (count != 64) __builtin_trap();
  for (unsigned i = 0; i < 16; ++i) {
    for (unsigned j = 0; j < 16; ++j) {
      for (unsigned k = 0; k < 16; ++k) {
        lanes[16 * (i / 4) + j]->c[i % 4] += kWiden(bits_at(lanes[16 * (k / 4) + i]->a, k % 4)) *
                                             kWiden(bits_at(lanes[16 * (k / 4) + j]->b, k % 4));
      }
    }
  }
}

// By RDNA 3's, for V_WMMA_F32_16X16X16 in a wave of 32: lanes i and i + 16 must both hold row i of
// A and column i of B, and lane 16(i % 2) + j holds D[i][j] as item i / 2.
template <float (*kWiden)(unsigned), typename Record>
void wmma(Record* const* lanes, unsigned count) {
  if (count != 32) __builtin_trap();
  for (unsigned i = 0; i < 16; ++i) {
    if (__builtin_memcmp(lanes[i], lanes[i + 16], 2 * sizeof(lanes[i]->a)) != 0) __builtin_trap();
    for (unsigned j = 0; j < 16; ++j) {
      for (unsigned k = 0; k < 16; ++k) {
        lanes[16 * (i % 2) + j]->c[i / 2] +=
            kWiden(bits_at(lanes[i]->a, k)) * kWiden(bits_at(lanes[j]->b, k));
      }
    }
  }
}

}  // namespace tenon::emulator

#define EMULATOR_MATRIX_PRODUCT(instruction, widen, left, right, sums)         \
  [&] {                                                                        \
    using namespace ::tenon::emulator;                                         \
    MatrixRegisters<decltype(left), decltype(sums)> record{left, right, sums}; \
    collective<instruction<widen, decltype(record)>>(record, __LINE__);        \
    return record.c;                                                           \
  }()
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, cbsz, abid, blgp) \
  EMULATOR_MATRIX_PRODUCT(mfma, float16_from_bits, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, cbsz, abid, blgp) \
  EMULATOR_MATRIX_PRODUCT(mfma, bfloat16_from_bits, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c) \
  EMULATOR_MATRIX_PRODUCT(wmma, float16_from_bits, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c) \
  EMULATOR_MATRIX_PRODUCT(wmma, bfloat16_from_bits, a, b, c)

// Kernels may be in this namespace.
using namespace tenon;
