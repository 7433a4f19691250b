// The CPU for which code is made.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tenon/abi/dtype.h"
#include "tenon/sdk/word_products.h"

namespace tenon::cpu {

struct Machine {
  std::string triple;
  // The CPU whose timings LLVM schedules for. It adds no instructions.
  std::string tune_cpu;
  // The extensions that the code may use, and so requires.
  std::vector<std::string> features;

  int64_t vector_bytes = 16;
  int64_t vector_registers = 16;
  bool has_fma = false;
  bool converts_float16 = true;
  // Of one core.
  int64_t l2_bytes = int64_t{256} << 10;
  // Whether weights are laid out alike for every CPU, so that an artifact's variants share them.
  bool has_common_layout = false;
  // Whether products by quantised packed weights round their other operand to 8 bits.
  bool rounds_activations = false;
  // BFloats or Halves if products by weights round their operands to those. The target emits their
  // intrinsics.
  sdk::Words short_products = sdk::Words::None;
  // Whether the target emits kDotSignedBytes as one instruction, kDotMatrices, and kDotBits.
  bool multiplies_signed_bytes = false;
  bool multiplies_matrices = false;
  bool counts_bits = false;
  // Steps of a product in each pass of its loop. A JIT compiler needs 1: it may put all of a pass's
  // loads before its arithmetic, and spill.
  int64_t product_unroll = 4;
  // Whether it emits the intrinsics of sdk::kRarely.
  bool has_rare_calls = false;

  // The machine for which every choice that shapes the packed weights is made.
  Machine layout_model() const {
    if (!has_common_layout) return *this;
    return {.vector_bytes = 32, .has_fma = true, .has_common_layout = true};
  }

  bool has(std::string_view feature) const { return std::ranges::count(features, feature) != 0; }
  // Which of x86's packed integer multiplications there are for whole vectors.
  bool multiplies_bytes() const {
    if (vector_bytes == 16) return has("ssse3");
    return has(vector_bytes == 32 ? "avx2" : "avx512bw");
  }
  bool multiplies_pairs() const {
    return multiplies_bytes() || has("simd128") ||
           (vector_bytes == 16 && triple.starts_with("x86_64"));
  }
  bool has_vnni() const { return has(vector_bytes == 64 ? "avx512vnni" : "avxvnni"); }

  sdk::WordUnit word_unit() const {
    if (multiplies_signed_bytes) return {sdk::Words::SignedBytes, false, true, counts_bits};
    return {multiplies_bytes() ? sdk::Words::Bytes : sdk::Words::None, !has_vnni(), true,
            counts_bits};
  }

  int64_t lanes(DType dtype) const { return vector_bytes / std::max<int64_t>(size_of(dtype), 4); }
};

}  // namespace tenon::cpu
