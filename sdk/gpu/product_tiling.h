// The parameters of the templates that multiply matrices, and the model that ranks them.
#pragma once

#include <algorithm>
#include <vector>

#include "tenon/sdk/gpu/tiling.h"

namespace tenon::sdk::gpu {

struct GemmShape {
  DType dtype = DType::F32;
  Shape batch;
  Dim rows;
  Dim columns;
  Dim depth;
  // What both factors were before they were widened to `dtype`; else that.
  DType factors = dtype;

  // Fragments take F16s two depths at a time, and a tiling's depths then count such pairs.
  bool takes_pairs(bool has_fragments) const { return has_fragments && factors == DType::F16; }
  Dim tiled_depth(bool has_fragments) const {
    return takes_pairs(has_fragments) ? ceil_div(depth, 2) : depth;
  }
};

// A workgroup's share of a matrix, and each of its threads' share of that.
struct Tile {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t thread_rows = 1;
  int64_t thread_columns = 1;
  // So many threads have the same share, each for its own slice of the depth. That gives a small
  // tile enough threads without a second launch.
  int64_t slices = 1;
  // Whether the sums are taken by the intrinsic of fragments.h. Each run of its threads then covers
  // kRunRows by kRunColumns threads' shares, and the operands' depth is a multiple of kRunDepth.
  bool has_fragments = false;

  static constexpr int64_t kRunRows = 8;
  static constexpr int64_t kRunColumns = 4;
  static constexpr int64_t kRunDepth = 8;

  int64_t threads_across() const { return columns / thread_columns; }
  int64_t threads_in_slice() const { return rows / thread_rows * threads_across(); }
  int64_t threads() const { return threads_in_slice() * slices; }

  // What follows each run of neighbours in shared memory, so that threads read distinct banks.
  int64_t padding(bool along_depth) const {
    return (along_depth ? 4 : 0) + (has_fragments ? 4 : 0);
  }
  // The most elements that an operand's tile takes there.
  int64_t operand_size(int64_t lines, int64_t depth) const {
    return std::max(lines * (depth + padding(true)), depth * (lines + padding(false)));
  }
};

// The elements of shared memory through which a tile's slices add up their sums.
int64_t exchange_size(const Tile& tile, DType dtype, const Limits& limits);

struct GemmTiling {
  Tile tile;
  // Of the operands' tiles in shared memory.
  int64_t depth = 1;
  // The tiles of depth that one workgroup sums. A deeper product is split among workgroups.
  int64_t steps = 1;

  // While one pair of operands' tiles is read, another is written.
  int64_t stages() const { return std::min<int64_t>(steps, 2); }
};

// Every tiling that fits the device and makes some sense for the shape, the fastest by estimate
// first. There is none for a product so thin that it is better done as a reduction.
std::vector<GemmTiling> gemm_tilings(const GemmShape& shape, const Limits& limits);

struct AttentionShape {
  DType dtype = DType::F32;
  Shape batch;
  Dim queries;
  Dim keys;
  Dim key_size;
  Dim value_size;
};

// The two have the same rows and the same threads.
struct AttentionTiling {
  Tile scores;
  Tile result;
};

// The fastest by estimate first. There is none where the decomposition is better, or no tiles fit.
std::vector<AttentionTiling> attention_tilings(const AttentionShape& shape, const Limits& limits);

}  // namespace tenon::sdk::gpu
