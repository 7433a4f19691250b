// The parameters of the templates that use a matrix unit, and the model that ranks them.
#pragma once

#include "tenon/sdk/gpu/product_tiling.h"

namespace tenon::sdk::gpu {

// Every unit's fragments divide this, and so do four blocks.
inline constexpr int64_t kLeastUnitSide = 16;

// How many numbers the digits can spell.
int64_t count_of(const std::vector<FragmentLayout::Digit>& digits);
// A fragment's rows and columns.
Ints extents_of(const FragmentLayout& layout);
inline int64_t threads_of(const MatrixUnit& unit) {
  return unit.is_opaque() ? unit.opaque.threads : count_of(unit.sums.by_thread);
}
// The elements that one of its products takes along the depth.
int64_t depth_of(const MatrixUnit& unit, DType factor);
// Sums can become a 16-bit left factor without passing through memory if each thread has the two
// of each of its words, or has one and the thread at this distance the other. It is 0 in the first
// case.
std::optional<int64_t> pairing_distance(const MatrixUnit& unit);

struct UnitGemmTiling {
  // A workgroup's share of the result, and each of its subgroups' share of that.
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t subgroup_rows = 1;
  int64_t subgroup_columns = 1;
  // As GemmTiling's.
  int64_t depth = 1;
  int64_t steps = 1;
  int64_t stages = 1;

  int64_t subgroups_down() const { return rows / subgroup_rows; }
  int64_t subgroups_across() const { return columns / subgroup_columns; }
  int64_t subgroups() const { return subgroups_down() * subgroups_across(); }
  // The sums leave through shared memory, in rows of this length that spread over the banks.
  int64_t exchange_pitch() const { return columns + 8; }
  int64_t shared_words(const MatrixUnit& unit, DType factor) const;
};

// The fastest by estimate first. There is none if the unit does not take the product.
std::vector<UnitGemmTiling> unit_gemm_tilings(const GemmShape& shape, const Limits& limits);

struct UnitAttentionTiling {
  // Of a workgroup, and of each of its subgroups.
  int64_t queries = 1;
  int64_t subgroup_queries = 1;
  // In one step.
  int64_t keys = 1;

  int64_t subgroups() const { return queries / subgroup_queries; }
};

// A head's size, rounded up to whole fragments.
int64_t padded_head_size(const Dim& size);
// The same for attention.
std::vector<UnitAttentionTiling> unit_attention_tilings(const AttentionShape& shape,
                                                        const Limits& limits);

}  // namespace tenon::sdk::gpu
