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

// The types of factors.
template <float (*kWiden)(unsigned)>
struct ShortFloats {
  static constexpr unsigned kBytes = 2;
  static float at(const void* factors, unsigned i) {
    unsigned short bits = 0;
    __builtin_memcpy(&bits, static_cast<const char*>(factors) + 2 * i, 2);
    return kWiden(bits);
  }
};
using Halves = ShortFloats<float16_from_bits>;
using BFloats = ShortFloats<bfloat16_from_bits>;
struct SignedBytes {
  static constexpr unsigned kBytes = 1;
  static int at(const void* factors, unsigned i) {
    return static_cast<const signed char*>(factors)[i];
  }
};

// By CDNA's ISA guide, for V_MFMA_*_16X16XK with n = K / 4: lane 16(k / n) + i holds A[i][k] and
// lane 16(k / n) + j holds B[k][j], as item k % n; lane 16(i / 4) + j holds D[i][j] as item i % 4.
template <typename Type, typename Record>
void mfma(Record* const* lanes, unsigned count) {
  constexpr unsigned kItems = sizeof(Record::a) / Type::kBytes;
  if (count != 64) __builtin_trap();
  for (unsigned i = 0; i < 16; ++i) {
    for (unsigned j = 0; j < 16; ++j) {
      for (unsigned k = 0; k < 4 * kItems; ++k) {
        const unsigned first = 16 * (k / kItems);
        lanes[16 * (i / 4) + j]->c[i % 4] +=
            Type::at(&lanes[first + i]->a, k % kItems) * Type::at(&lanes[first + j]->b, k % kItems);
      }
    }
  }
}

// By RDNA 3's, for V_WMMA_*_16X16X16 in a wave of 32: lanes i and i + 16 must both hold row i of A
// and column i of B, and lane 16(i % 2) + j holds D[i][j] as item i / 2.
template <typename Type, typename Record>
void wmma(Record* const* lanes, unsigned count) {
  static_assert(sizeof(Record::a) == 16 * Type::kBytes);
  if (count != 32) __builtin_trap();
  for (unsigned i = 0; i < 16; ++i) {
    if (__builtin_memcmp(lanes[i], lanes[i + 16], 2 * sizeof(lanes[i]->a)) != 0) __builtin_trap();
    for (unsigned j = 0; j < 16; ++j) {
      for (unsigned k = 0; k < 16; ++k) {
        lanes[16 * (i % 2) + j]->c[i / 2] += Type::at(&lanes[i]->a, k) * Type::at(&lanes[j]->b, k);
      }
    }
  }
}

}  // namespace tenon::emulator

#define EMULATOR_MATRIX_PRODUCT(instruction, Type, left, right, sums)                  \
  [&] {                                                                                \
    using namespace ::tenon::emulator;                                                 \
    auto own_left = left;                                                              \
    MatrixRegisters<decltype(own_left), decltype(sums)> record{own_left, right, sums}; \
    collective<instruction<Type, decltype(record)>>(record, __LINE__);                 \
    return record.c;                                                                   \
  }()
#define __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, cbsz, abid, blgp) \
  EMULATOR_MATRIX_PRODUCT(mfma, Halves, a, b, c)
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, cbsz, abid, blgp) \
  EMULATOR_MATRIX_PRODUCT(mfma, BFloats, a, b, c)
#define __builtin_amdgcn_mfma_i32_16x16x16i8(a, b, c, cbsz, abid, blgp) \
  EMULATOR_MATRIX_PRODUCT(mfma, SignedBytes, static_cast<int>(a), static_cast<int>(b), c)
#define __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, c, cbsz, abid, blgp) \
  EMULATOR_MATRIX_PRODUCT(mfma, SignedBytes, static_cast<long>(a), static_cast<long>(b), c)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c) \
  EMULATOR_MATRIX_PRODUCT(wmma, Halves, a, b, c)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c) \
  EMULATOR_MATRIX_PRODUCT(wmma, BFloats, a, b, c)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(a_is_signed, a, b_is_signed, b, c, clamps) \
  ((a_is_signed) && (b_is_signed) && !(clamps) ? void() : __builtin_trap(),                   \
   EMULATOR_MATRIX_PRODUCT(wmma, SignedBytes, a, b, c))

// Kernels may be in this namespace.
using namespace tenon;
