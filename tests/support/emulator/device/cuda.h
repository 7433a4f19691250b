// What NVRTC gives every CUDA source.
#pragma once

#include "common.h"
#include "math.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ EMULATOR_SHARED
#define __align__(bytes) __attribute__((aligned(bytes)))

#define threadIdx tenon::emulator::thread.local_id
#define blockIdx tenon::emulator::thread.group_id
#define blockDim tenon::emulator::thread.group_size
#define gridDim tenon::emulator::thread.group_count

#define EMULATOR_VECTORS(name, type)                               \
  using name##2 = tenon::emulator::Vector2<type>;                  \
  using name##4 = tenon::emulator::Vector4<type>;                  \
  inline name##2 make_##name##2(type x, type y) { return {x, y}; } \
  inline name##4 make_##name##4(type x, type y, type z, type w) { return {x, y, z, w}; }
EMULATOR_VECTORS(float, float)
EMULATOR_VECTORS(int, int)
EMULATOR_VECTORS(uint, unsigned)
EMULATOR_VECTORS(ushort, unsigned short)

// The plugin's source has these two in PTX, for the device alone.
inline float widen_float16(unsigned bits) {
  return __builtin_bit_cast(_Float16, static_cast<unsigned short>(bits));
}
inline unsigned narrow_float16(float x) {
  return __builtin_bit_cast(unsigned short, static_cast<_Float16>(x));
}

inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }

inline unsigned atomicOr(unsigned* address, unsigned bits) {
  return __atomic_fetch_or(address, bits, __ATOMIC_RELAXED);
}

inline void __syncthreads(int line = __builtin_LINE()) { tenon::emulator::thread.barrier(line); }

// Only whole warps are emulated.
template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int distance, int line = __builtin_LINE()) {
  if (mask != ~0U) __builtin_trap();
  return tenon::emulator::shuffle(value, tenon::emulator::lane() ^ distance, line);
}

namespace tenon::emulator {

// One lane's registers in mma.sync.m16n8k8 with .tf32 factors.
struct Fragments {
  float a[4], b[2], c[4];
};

// As cvt.rna.tf32.f32 does: to 10 bits of fraction, with ties away from zero.
inline float round_to_tf32(float x) {
  return x != x ? x : __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1fffU);
}

template <typename Record, unsigned kDepth>
void add_products(Record* const* records, const float (&a)[16][kDepth],
                  const float (&b)[kDepth][8]) {
  for (unsigned id = 0; id < 32; ++id) {
    for (unsigned i = 0; i < 4; ++i) {
      const unsigned row = (id >> 2) + (i < 2 ? 0 : 8), column = id % 4 * 2 + (i & 1);
      for (unsigned k = 0; k < kDepth; ++k) records[id]->c[i] += a[row][k] * b[k][column];
    }
  }
}

// The layouts are those of the PTX manual's "Matrix Fragments for mma.m16n8k8".
inline void mma_m16n8k8(Fragments* const* records, unsigned lanes) {
  if (lanes != 32) __builtin_trap();
  float a[16][8], b[8][8];
  for (unsigned id = 0; id < lanes; ++id) {
    const unsigned group = id >> 2, member = id % 4;
    for (unsigned i = 0; i < 4; ++i) {
      a[i == 0 || i == 2 ? group : group + 8][i < 2 ? member : member + 4] =
          round_to_tf32(records[id]->a[i]);
    }
    for (unsigned i = 0; i < 2; ++i) b[member + 4 * i][group] = round_to_tf32(records[id]->b[i]);
  }
  add_products(records, a, b);
}

// The same for mma.sync.m16n8k16 with .f16 factors, by "Matrix Fragments for mma.m16n8k16".
struct HalfFragments {
  unsigned a[4], b[2];
  float c[4];
};

inline void mma_m16n8k16(HalfFragments* const* records, unsigned lanes) {
  if (lanes != 32) __builtin_trap();
  const auto element = [](const unsigned* words, unsigned i) {
    return widen_float16(words[i / 2] >> (i % 2 * 16));
  };
  float a[16][16], b[16][8];
  for (unsigned id = 0; id < lanes; ++id) {
    const unsigned group = id >> 2, member = id % 4;
    for (unsigned i = 0; i < 8; ++i) {
      const bool is_upper = i < 2 || (i >= 4 && i < 6);
      a[is_upper ? group : group + 8][member * 2 + (i & 1) + (i < 4 ? 0 : 8)] =
          element(records[id]->a, i);
    }
    for (unsigned i = 0; i < 4; ++i) {
      b[member * 2 + (i & 1) + (i < 2 ? 0 : 8)][group] = element(records[id]->b, i);
    }
  }
  add_products(records, a, b);
}

}  // namespace tenon::emulator

// The plugin's source has these functions in PTX, for the device alone.
inline float4 multiply_fragments(float a0, float a1, float a2, float a3, float b0, float b1,
                                 float c0, float c1, float c2, float c3,
                                 int line = __builtin_LINE()) {
  tenon::emulator::Fragments record{{a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}};
  tenon::emulator::collective<tenon::emulator::mma_m16n8k8>(record, line);
  return {record.c[0], record.c[1], record.c[2], record.c[3]};
}

inline float4 multiply_fragments(unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0,
                                 unsigned b1, float c0, float c1, float c2, float c3,
                                 int line = __builtin_LINE()) {
  tenon::emulator::HalfFragments record{{a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}};
  tenon::emulator::collective<tenon::emulator::mma_m16n8k16>(record, line);
  return {record.c[0], record.c[1], record.c[2], record.c[3]};
}
