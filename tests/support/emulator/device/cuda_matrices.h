// mma.sync, and the conversions that go with it. Part of cuda.h.
#pragma once

namespace tenon::emulator {

// One lane's registers.
template <typename Sum>
struct Fragments {
  unsigned a[4], b[2];
  Sum c[4];
};

template <typename Sum, unsigned kDepth>
void add_products(Fragments<Sum>* const* records, const Sum (&a)[16][kDepth],
                  const Sum (&b)[kDepth][8]) {
  for (unsigned id = 0; id < 32; ++id) {
    for (unsigned i = 0; i < 4; ++i) {
      const unsigned row = (id >> 2) + (i < 2 ? 0 : 8), column = id % 4 * 2 + (i & 1);
      for (unsigned k = 0; k < kDepth; ++k) records[id]->c[i] += a[row][k] * b[k][column];
    }
  }
}

// As cvt.rna.tf32.f32 does: to 10 bits of fraction, with ties away from zero.
inline float round_to_tf32(unsigned bits) {
  const float x = __uint_as_float(bits);
  return x != x ? x : __uint_as_float((bits + 0x1000) & ~0x1fffU);
}

// The layouts are those of the PTX manual's "Matrix Fragments for mma.m16n8k8".
inline void mma_m16n8k8(Fragments<float>* const* records, unsigned lanes) {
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

// The same by "Matrix Fragments for mma.m16n8k16 with floating point type".
template <float (*kWiden)(unsigned)>
void mma_m16n8k16(Fragments<float>* const* records, unsigned lanes) {
  if (lanes != 32) __builtin_trap();
  const auto element = [](const unsigned* words, unsigned i) {
    return kWiden(words[i / 2] >> (i % 2 * 16));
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

// The same by "Matrix Fragments for mma.m16n8k32", for .s8.
inline void mma_m16n8k32(Fragments<int>* const* records, unsigned lanes) {
  if (lanes != 32) __builtin_trap();
  const auto element = [](const unsigned* words, unsigned i) {
    return static_cast<signed char>(words[i / 4] >> (i % 4 * 8));
  };
  int a[16][32], b[32][8];
  for (unsigned id = 0; id < lanes; ++id) {
    const unsigned group = id >> 2, member = id % 4;
    for (unsigned i = 0; i < 16; ++i) {
      const bool is_upper = i < 4 || (i >= 8 && i < 12);
      a[is_upper ? group : group + 8][member * 4 + (i & 3) + (i < 8 ? 0 : 16)] =
          element(records[id]->a, i);
    }
    for (unsigned i = 0; i < 8; ++i) {
      b[member * 4 + (i & 3) + (i < 4 ? 0 : 16)][group] = element(records[id]->b, i);
    }
  }
  add_products(records, a, b);
}

// cvt.rn gives one NaN for all.
inline unsigned narrow_bfloat16(float x) {
  const unsigned bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace tenon::emulator

#define EMULATOR_MULTIPLY(name, Sum, instruction)                                                  \
  inline Sum##4 name(unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1, \
                     Sum c0, Sum c1, Sum c2, Sum c3, int line = __builtin_LINE()) {                \
    using namespace tenon::emulator;                                                               \
    Fragments<Sum> record{{a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}};                           \
    collective<instruction>(record, line);                                                         \
    return {record.c[0], record.c[1], record.c[2], record.c[3]};                                   \
  }
EMULATOR_MULTIPLY(multiply_f16, float, mma_m16n8k16<float16_from_bits>)
EMULATOR_MULTIPLY(multiply_bf16, float, mma_m16n8k16<bfloat16_from_bits>)
EMULATOR_MULTIPLY(multiply_f32, float, mma_m16n8k8)
EMULATOR_MULTIPLY(multiply_bytes, int, mma_m16n8k32)

inline unsigned narrow_to_f16_pair(float low, float high) {
  return narrow_float16(low) | narrow_float16(high) << 16;
}
inline unsigned narrow_to_bf16_pair(float low, float high) {
  return tenon::emulator::narrow_bfloat16(low) | tenon::emulator::narrow_bfloat16(high) << 16;
}
inline float quick_exp2(float x) { return tenon::emulator::exp2_without_subnormals(x); }
inline float fmaxf(float x, float y) { return __builtin_fmaxf(x, y); }
