// The parameters of the matrix-product template, and the model of the CPU that picks them.
#pragma once

#include <limits>

#include "tenon/ir/shape.h"
#include "tenon/sdk/cpu/machine.h"

namespace tenon::cpu {

// result[batch, row, column] = sum over depth of left[batch, row, depth] * right[batch, depth,
// column]
struct GemmShape {
  DType dtype = DType::F32;
  Shape batch;
  Dim rows;
  Dim columns;
  // Nested loops. The left operand is contiguous along the last.
  Shape depth;
  sdk::Words words = sdk::Words::None;
};

// A packed left operand keeps this many steps of the depth together.
inline constexpr int64_t kDepthRun = 8;

// A tile of results stays in registers while the depth is summed. A panel is the columns of one
// tile, packed so that they are read in order. A task takes a block of tiles by panels.
struct GemmTiling {
  int64_t lanes = 1;
  int64_t tile_rows = 1;
  int64_t tile_vectors = 1;
  int64_t block_tiles = 1;
  int64_t block_panels = 1;
  // How much of the outermost depth loop is done in one pass over the block.
  int64_t depth_chunk = 1;
  bool prefetch_weights = false;
  bool prefetch_results = false;
  // Whether a kernel first packs the whole left operand, if the depth is one loop; and the whole
  // right one, if it is not weights. Otherwise each task packs its own panels.
  bool pack_left = false;
  bool pack_right = false;
  // Whether steps are taken two at a time, by kDotMatrices.
  bool takes_matrices = false;
  int64_t unroll = 4;
  // With constant weights, a task takes at most so many of a block's tiles. A thread that runs
  // neighbouring tasks finds their panels in its cache, so few threads lose nothing by that.
  int64_t task_tiles = std::numeric_limits<int64_t>::max();

  int64_t panel_columns() const { return tile_vectors * lanes; }
};

GemmTiling choose_tiling(const GemmShape& shape, const Machine& machine);

}  // namespace tenon::cpu
