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
inline float widen_float16(unsigned bits) { return tenon::emulator::float16_from_bits(bits); }
inline unsigned narrow_float16(float x) {
  return __builtin_bit_cast(unsigned short, static_cast<_Float16>(x));
}

inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __dp4a(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<signed char>(a >> shift) * static_cast<signed char>(b >> shift);
  return sum;
}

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

// The plugin's source has the functions of these two in PTX as well.
#include "cuda_copies.h"
#include "cuda_matrices.h"
