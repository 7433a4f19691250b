#include "codegen/matrix_cores.h"

#include <algorithm>

namespace tenon::rocm {
namespace {

using sdk::gpu::FragmentLayout;

constexpr std::string_view kCommon = R"(
template <typename T, int kCount> using Packed __attribute__((vector_size(kCount * sizeof(T)))) = T;

template <typename T, typename... Words>
__device__ inline auto factors(Words... words) {
  return __builtin_bit_cast(Packed<T, 2 * sizeof...(Words)>,
                            Packed<unsigned, sizeof...(Words)>{words...});
}

__device__ inline unsigned narrow_to_f16_pair(float low, float high) {
  return __builtin_bit_cast(unsigned, Packed<_Float16, 2>{(_Float16)low, (_Float16)high});
}

__device__ inline unsigned narrow_to_bf16(float x) {
  const unsigned bits = __builtin_bit_cast(unsigned, x);
  return x != x ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}

__device__ inline unsigned narrow_to_bf16_pair(float low, float high) {
  return narrow_to_bf16(low) | narrow_to_bf16(high) << 16;
}
)";

// Both instructions are given the factors in the other order, and so give the transposed product.
// A thread's sums then lie in one row, as its left factors do.
constexpr std::string_view kMfma = R"(
#define MULTIPLY(name, type, instruction) \
  __device__ inline Packed<float, 4> name(unsigned a0, unsigned a1, unsigned b0, unsigned b1, \
                                          float c0, float c1, float c2, float c3) { \
    Packed<float, 4> sums{c0, c1, c2, c3}; \
    return instruction(factors<type>(b0, b1), factors<type>(a0, a1), sums, 0, 0, 0); \
  }
MULTIPLY(multiply_f16, _Float16, __builtin_amdgcn_mfma_f32_16x16x16f16)
MULTIPLY(multiply_bf16, short, __builtin_amdgcn_mfma_f32_16x16x16bf16_1k)

__device__ inline Packed<int, 4> multiply_bytes(unsigned a0, unsigned a1, unsigned b0, unsigned b1,
                                                int c0, int c1, int c2, int c3) {
  Packed<int, 4> sums{c0, c1, c2, c3};
#ifdef __gfx90a__
  sums = __builtin_amdgcn_mfma_i32_16x16x16i8(b0, a0, sums, 0, 0, 0);
  return __builtin_amdgcn_mfma_i32_16x16x16i8(b1, a1, sums, 0, 0, 0);
#else
  const long a = a0 | (unsigned long)a1 << 32, b = b0 | (unsigned long)b1 << 32;
  return __builtin_amdgcn_mfma_i32_16x16x32_i8(b, a, sums, 0, 0, 0);
#endif
}
)";

// These factors take many registers. Only plain arithmetic may move past a product, or the compiler
// would start loads until it had to spill.
constexpr std::string_view kWmma = R"(
#define EIGHT(type, x) \
  type x##0, type x##1, type x##2, type x##3, type x##4, type x##5, type x##6, type x##7
#define MULTIPLY(name, type, instruction) \
  __device__ inline Packed<float, 8> name(EIGHT(unsigned, a), EIGHT(unsigned, b), \
                                          EIGHT(float, c)) { \
    Packed<float, 8> sums{EIGHT(, c)}; \
    __builtin_amdgcn_sched_barrier(6); \
    return instruction(factors<type>(EIGHT(, b)), factors<type>(EIGHT(, a)), sums); \
  }
MULTIPLY(multiply_f16, _Float16, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32)
MULTIPLY(multiply_bf16, short, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32)

__device__ inline Packed<int, 8> multiply_bytes(EIGHT(int, a), EIGHT(int, b), EIGHT(int, c)) {
  const Packed<int, 4> a[]{{a0, a1, a2, a3}, {a4, a5, a6, a7}};
  const Packed<int, 4> b[]{{b0, b1, b2, b3}, {b4, b5, b6, b7}};
  Packed<int, 8> sums{EIGHT(, c)};
  __builtin_amdgcn_sched_barrier(6);
  sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, b[0], true, a[0], sums, false);
  return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, b[1], true, a[1], sums, false);
}
)";

// CDNA from its second generation on, and RDNA 3.
bool has_mfma(const std::string& chip) {
  return chip == "gfx90a" || chip.starts_with("gfx94") || chip.starts_with("gfx95");
}
bool has_wmma(const std::string& chip) { return chip.starts_with("gfx11"); }

MatrixCores cores_of(const FragmentLayout& factor, const FragmentLayout& sums,
                     std::string_view instructions) {
  return {{{DType::F16, DType::BF16, DType::I32}, factor, factor, sums},
          std::string(kCommon) + std::string(instructions)};
}

}  // namespace

MatrixCores matrix_cores_of(const std::set<std::string>& chips) {
  if (std::ranges::all_of(chips, has_mfma)) {
    return cores_of({.by_thread = {{16, 1, 0}, {4, 0, 2}}, .by_register = {{2, 0, 1}}},
                    {.by_thread = {{16, 1, 0}, {4, 0, 4}}, .by_register = {{4, 0, 1}}}, kMfma);
  }
  if (std::ranges::all_of(chips, has_wmma)) {
    // Each half of a wavefront holds all the factors.
    return cores_of({.by_thread = {{16, 1, 0}, {2, 0, 0}}, .by_register = {{8, 0, 1}}},
                    {.by_thread = {{16, 1, 0}, {2, 0, 1}}, .by_register = {{8, 0, 2}}}, kWmma);
  }
  return {};
}

void add_matrix_intrinsics(sdk::Dialect& dialect) {
  using namespace sdk::gpu;
  dialect.intrinsic_results = "Packed<{type}, {count}>";
  dialect.intrinsics[kQuickExp2] = "__builtin_amdgcn_exp2f({operands})";
  dialect.intrinsics[kLargerNumber] = "__builtin_fmaxf({operands})";
  dialect.intrinsics[multiply_fragments(DType::I32)] = "multiply_bytes({operands})";
  for (const DType factor : {DType::F16, DType::BF16}) {
    for (const std::string& name : {multiply_fragments(factor), narrow_pair(factor)}) {
      dialect.intrinsics[name] = name + "({operands})";
    }
  }
}

}  // namespace tenon::rocm
