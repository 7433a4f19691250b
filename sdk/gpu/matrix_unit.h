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

// Fragments whose layout the language hides, as Vulkan's and Metal's do. Each size is 8 or 16.
struct OpaqueFragments {
  // Of a subgroup; 0 if the layouts are known.
  int64_t threads = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
};

struct MatrixUnit {
  // Of F16, BF16, F32, which stands for TF32, and I32, which stands for four signed bytes. Without
  // any, there is no unit.
  std::vector<DType> factors;
  // A factor's columns are 32-bit words, each of which holds neighbouring depths, the first in its
  // low bits. The right factor's rows are the columns of the sums.
  FragmentLayout left;
  FragmentLayout right;
  FragmentLayout sums;
  // Whether there are the intrinsics kLoadBlocks and kLoadTransposedBlocks.
  bool loads_blocks = false;
  // Instead of the layouts, for F16 alone. Attention does not use such a unit.
  OpaqueFragments opaque;

  bool is_opaque() const { return opaque.threads > 0; }
  bool takes(DType factor) const { return std::ranges::count(factors, factor) > 0; }
};

// A subgroup adds a product to its sums. The operands are the registers of the left and the right
// factor, as U32, and those of the sums, as F32, or as I32 for bytes; the results are the new sums.
inline std::string multiply_fragments(DType factor) {
  return "multiply_" + std::string(factor == DType::I32 ? "bytes" : info(factor).name);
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

// An opaque unit has these in place of all the above. They are statements, whose operands are
// literals. A subgroup's fragments are numbered from 0, and a pitch counts 32-bit words.
//
// (left factors, right factors, sums): declares so many fragments of each kind.
inline constexpr const char* kHoldFragments = "hold_fragments";
// (number)
inline constexpr const char* kClearSums = "clear_sums";
// (number, pitch, whether it lies column by column), from a place in shared memory.
inline constexpr const char* kLoadLeft = "load_left";
inline constexpr const char* kLoadRight = "load_right";
// (left, right, sums)
inline constexpr const char* kAddProduct = "add_product";
// (number, pitch), row by row, to a place in shared memory.
inline constexpr const char* kStoreSums = "store_sums";

}  // namespace tenon::sdk::gpu
