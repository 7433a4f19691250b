// GGUF's quantised formats, in which each block of bytes holds its own scales. A format is a row of
// a table that says where its bits lie. Decoding in a graph and repacking both follow from that.
#pragma once

#include "tenon/sdk/frontend/packed_weights.h"

namespace tenon::frontend {

// weight = level * scale * factor + minimum * its factor. Each factor serves an equal part of the
// block.
struct BlockFormat {
  // Some bits of consecutive numbers. Each `run` of the `bytes` gives the lowest `bits` of all its
  // bytes, then the next `bits`, and so on; or just those from `only_from`.
  struct Bits {
    int64_t offset = 0;
    int64_t bytes = 0;
    int64_t bits = 8;
    int64_t run = bytes;
    std::optional<int64_t> only_from;

    int64_t planes() const { return only_from ? 1 : 8 / bits; }
  };
  // Small integers, less `zero`. Each stretch of them is made of Bits, the lowest first.
  struct Numbers {
    std::vector<std::vector<Bits>> stretches;
    int64_t zero = 0;
    bool is_signed = false;

    int64_t count() const;
  };
  // A U8 is an exponent e, and stands for 2^(e - 128).
  struct Float {
    int64_t offset = 0;
    DType dtype = DType::F16;
    double sign = 1;
  };

  std::string_view name;  // Such as "q4_0".
  int64_t gguf_type = 0;
  int64_t bytes = 0;
  Float scale;
  Numbers codes;
  // Of the codes' levels, unless they are their own.
  Ints table;
  std::optional<Float> minimum;
  Numbers factors;
  Numbers minimum_factors;

  int64_t values() const { return codes.count(); }
};

std::span<const BlockFormat> block_formats();

// The F32 tensor of `shape` whose blocks are `bytes`. Weights stay packed.
Value decode_blocks(const BlockFormat& format, Value bytes, const Shape& shape);

// `read_row` gives the blocks of each row, in order.
PackedMatrix pack_blocks(const BlockFormat& format, int64_t rows, int64_t depth,
                         const std::function<const uint8_t*(int64_t row)>& read_row);

}  // namespace tenon::frontend
