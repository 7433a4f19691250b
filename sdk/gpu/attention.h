// Attention that never stores its scores. A workgroup takes a tile of queries through the keys, a
// tile at a time, and rescales what it has summed whenever a row's largest score grows.
#pragma once

#include "tenon/sdk/gpu/reduction.h"
#include "tenon/sdk/gpu/unit_tiling.h"

namespace tenon::sdk::gpu {

struct AttentionOperand {
  enum : uint8_t { Queries, Keys, Contents, Scale, Mask };
};

// Which tiles of keys each tile of queries visits. For large attention, two small launches first
// look at the mask: tiles at either end that it hides altogether are skipped, and it is not read
// again where it is all zeros.
class KeyTiles {
 public:
  // Adds those launches.
  KeyTiles(const Job& job, const AttentionShape& shape, int64_t tile_queries, int64_t tile_keys);

  // One workgroup's way through the keys.
  struct Walk {
    Index batch;
    Dim first_query;
    Dim first_tile;
    Dim steps;
  };
  // Launches a workgroup for each tile of queries.
  void launch(Workgroups& groups, const std::function<void(const Walk&)>& body) const;
  Dim first_key(Workgroups& groups, const Walk& walk, const Dim& step) const;
  // Whether `masked` may change a score of the step.
  loop::Value needs_mask(Workgroups& groups, const Walk& walk, const Dim& step) const;
  // Adds the mask to a scaled score, and hides a key that does not exist.
  loop::Value masked(Workgroups& groups, const Walk& walk, const Dim& query, const Dim& key,
                     loop::Value score) const;
  // What turns a row's sums into its result. Over no keys, that is 0.
  loop::Value scale_for(loop::Builder& b, loop::Value total) const;

 private:
  bool has_mask() const { return job_.subject().operands.size() > AttentionOperand::Mask; }
  loop::Value read_mask(KernelWriter& writer, const Index& batch, const Dim& query,
                        const Dim& key) const;
  // Among `rows_`.
  Dim row_of(const Index& batch, const Dim& first_query) const;
  void classify_tiles() const;
  void find_ranges() const;

  const Job& job_;
  const AttentionShape& shape_;
  int64_t tile_queries_;
  int64_t tile_keys_;
  Dim tiles_;
  // The mask's, with as many axes as the scores.
  Shape mask_shape_;
  // Of tiles of the mask: its batch, and its tiles of queries.
  Shape rows_;
  // What each tile of the mask holds, and each row's first tile and number of steps.
  std::optional<Storage> kinds_;
  std::optional<Storage> ranges_;
};

void write_attention(const Job& job, const AttentionShape& shape, const AttentionTiling& tiling);
void write_attention(const Job& job, const AttentionShape& shape,
                     const UnitAttentionTiling& tiling);

}  // namespace tenon::sdk::gpu
