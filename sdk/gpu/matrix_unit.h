// A target's description of its instruction for multiplying small matrices, and the intrinsics
// that its Dialect then spells.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "tenon/abi/dtype.h"

namespace tenon::sdk::gpu {

// How a small matrix, a fragment, is dealt out to the registers of a subgroup's threads. The
// numbers of a thread and of one of its registers are each written in digits, the lowest first.
// Their element lies where all those digits' steps lead.
struct FragmentLayout {
  struct Digit {
    int64_t count = 1;
    // One step.
    int64_t rows = 0;
    int64_t columns = 0;

    bool operator==(const Digit&) const = default;
  };

  std::vector<Digit> by_thread;
  std::vector<Digit> by_register;
};

struct MatrixUnit {
  // Of F16, BF16 and F32, which stands for TF32. Without any, there is no unit.
  std::vector<DType> factors;
  // A factor's columns are 32-bit words, each of which holds neighbouring depths, the first in its
  // low bits. The right factor's rows are the columns of the sums.
  FragmentLayout left;
  FragmentLayout right;
  FragmentLayout sums;
  // Whether there are the intrinsics kLoadBlocks and kLoadTransposedBlocks.
  bool loads_blocks = false;

  bool takes(DType factor) const { return std::ranges::count(factors, factor) > 0; }
};

// A subgroup adds a product to its sums. The operands are the registers of the left and the right
// factor, as U32, and those of the sums, as F32; the results are the new sums.
inline std::string multiply_fragments(DType factor) {
  return "multiply_" + std::string(info(factor).name);
}

// A subgroup of 32 loads four blocks of 8 rows of 16 bytes from shared memory. The place of thread
// 8i + r is row r of block i. Result i of thread 4r + w is word w of that row, as U32.
inline constexpr const char* kLoadBlocks = "load_blocks";
// The same, once each block has been transposed as 8 by 8 elements of 16 bits.
inline constexpr const char* kLoadTransposedBlocks = "load_transposed_blocks";

// Rounds two F32 to a 16-bit factor, to even, and gives a U32 with the first in its low bits.
inline std::string narrow_pair(DType factor) {
  return "narrow_to_" + std::string(info(factor).name) + "_pair";
}
// On F32, for attention's weights. 2 to a power, within 2 units in the last place, or 0 for a
// subnormal result.
inline constexpr const char* kQuickExp2 = "quick_exp2";
// The larger of two, or the one that is not NaN.
inline constexpr const char* kLargerNumber = "larger_number";

}  // namespace tenon::sdk::gpu
