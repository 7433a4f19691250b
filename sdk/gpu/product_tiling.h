// The parameters of the templates that multiply matrices without a matrix unit, and the model that
// ranks them.
#pragma once

#include <vector>

#include "tenon/sdk/gpu/tiling.h"
#include "tenon/sdk/word_products.h"

namespace tenon::sdk::gpu {

struct GemmShape {
  DType dtype = DType::F32;
  Shape batch;
  Dim rows;
  Dim columns;
  Dim depth;
  // What both factors were before they were widened to `dtype`; else that.
  DType factors = dtype;
  // If they are words, the depth counts those.
  Words words = Words::None;
  // Whether the right factor is packed weights, which are decoded along the depth as they are
  // copied. Such a product's depth is not split among workgroups.
  bool is_decoded = false;
};

// Whether so few rows or columns are better done as a reduction.
inline bool is_thin(const GemmShape& shape) {
  return most(shape.rows) < 4 || most(shape.columns) < 4;
}

// A workgroup's share of a matrix, and each of its threads' share of that.
struct Tile {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t thread_rows = 1;
  int64_t thread_columns = 1;
  // So many threads have the same share, each for its own slice of the depth. That gives a small
  // tile enough threads without a second launch.
  int64_t slices = 1;

  // A thread's share is made of blocks of up to so many neighbouring rows and columns.
  static constexpr int64_t kBlock = 4;
  // What follows each line in shared memory, so that threads read distinct banks.
  static constexpr int64_t kPadding = 4;

  int64_t threads_across() const { return columns / thread_columns; }
  int64_t threads_in_slice() const { return rows / thread_rows * threads_across(); }
  int64_t threads() const { return threads_in_slice() * slices; }

  // The most elements that an operand's tile takes in shared memory.
  static int64_t operand_size(int64_t lines, int64_t depth) { return lines * (depth + kPadding); }
};

// The elements of shared memory through which a tile's slices add up their sums.
int64_t exchange_size(const Tile& tile, DType dtype, const Limits& limits);

struct GemmTiling {
  Tile tile;
  // Of the operands' tiles in shared memory.
  int64_t depth = 1;
  // The tiles of depth that one workgroup sums. A deeper product is split among workgroups.
  int64_t steps = 1;
  // Of the TilePipeline. It follows from the rest.
  int64_t stages = 1;
};

// Every tiling that fits the device and makes some sense for the shape, the fastest by estimate
// first. There is none for a thin product.
std::vector<GemmTiling> gemm_tilings(const GemmShape& shape, const Limits& limits);

struct AttentionShape {
  DType dtype = DType::F32;
  Shape batch;
  Dim queries;
  Dim keys;
  Dim key_size;
  Dim value_size;
  // What the queries, keys and values all were before they were widened to `dtype`; else that.
  DType factors = dtype;
};

// Otherwise the decomposition is better, or must be used.
bool may_tile(const AttentionShape& shape, const Limits& limits);

// The two have the same rows and the same threads.
struct AttentionTiling {
  Tile scores;
  Tile result;
};

// The fastest by estimate first. There may be none.
std::vector<AttentionTiling> attention_tilings(const AttentionShape& shape, const Limits& limits);

}  // namespace tenon::sdk::gpu
