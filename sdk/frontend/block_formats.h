// GGUF's quantised formats, in which each block of bytes holds its own scales.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon::frontend {

struct BlockFormat {
  std::string_view name;  // Such as "q4_0".
  int64_t values = 0;
  int64_t bytes = 0;
  // From U8 [blocks, bytes] to F32 [blocks, values].
  Value (*decode)(Value blocks) = nullptr;
};

std::span<const BlockFormat> block_formats();

// The F32 tensor of `shape` whose blocks are `bytes`. Weights stay packed.
Value decode_blocks(const BlockFormat& format, Value bytes, const Shape& shape);

}  // namespace tenon::frontend
