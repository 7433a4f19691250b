// Whether a matmul's weights are pruned enough to skip their zeros, and in what blocks.
#pragma once

#include "tenon/ir/graph.h"
#include "tenon/sdk/cpu/machine.h"

namespace tenon::cpu {

// A block is the weights of `width` neighbouring columns at one depth.
struct SparseLayout {
  int64_t width = 1;
  // Whether a vector holds rows of the result, and not columns. That suits narrow blocks, but takes
  // a transposition before the product and one after it.
  bool is_across_rows = true;
  // That one pass over a group's blocks serves.
  int64_t tile_rows = 1;
};

// There is one for a matmul of two float32 matrices, if it should beat the dense product.
std::optional<SparseLayout> choose_sparse_layout(const Graph& graph, const Node& node,
                                                 const Machine& machine);

// The blocks that are not all zeros, for each group of columns in turn.
struct SparseBlocks {
  // I32: where each group's blocks start, and where the last one's end; and each block's depth.
  Tensor starts;
  Tensor depths;
  Tensor values;
};
// Groups past the last column are empty.
SparseBlocks sparse_blocks(const Tensor& weights, int64_t width, int64_t groups);

}  // namespace tenon::cpu
