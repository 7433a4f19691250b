// The one layout of packed weights, which importers write and every target reads in place.
//
// A matrix has a row of `depth` weights for each result of a product. Its rows are interleaved in
// panels, so that the lanes of a vector, or neighbouring threads, take one row each. The last axis
// of each of its tensors is the row within the panel, and the last panel is padded with zeros.
//
//   floats    F32, F16 or BF16  [panels, depth, 32]
// or
//   codes     U32               [panels, depth / 32, bits, 32]
//   scales    F32, F16 or BF16  [panels, depth / scale_span, 1 or 2, 32]
//   factors   I8                [panels, depth / factor_span, 1 or 2, 32], if there is a span
//
// weight = (level - zero) * scale * factor + minimum * its factor
//
// A level is the code, or its entry in `table`. Minima and their factors are the second of each 2.
// With zero points, the factors are not multiplied: they are added to `zero`.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "tenon/ir/composite.h"

namespace tenon::sdk {

// (x [..., depth] of F32, the matrix's tensors...) to [..., rows]. Its attributes are a Packing's,
// and `int8`, which is 1 if a target may round each block of x to 8 bits.
inline constexpr std::string_view kPackedMatMul = "tenon.packed_matmul";

inline constexpr int64_t kPanelRows = 32;
inline constexpr int64_t kBlockValues = 32;
// A quad is the codes of four neighbouring weights, in the bytes of a word.
inline constexpr int64_t kBlockQuads = kBlockValues / 4;

// Some of the bits of each code of a block. They fill `bits` words, which hold the quads in order:
// each word has 8 / `bits` of them, the first in the lowest bits of its bytes.
struct BitPlane {
  int64_t bits = 0;
  // Among the bits of a code, and also among the words of a block.
  int64_t first = 0;

  Dim word_of(const Dim& quad) const { return first + floor_div(quad * bits, 8); }
  Dim shift_of(const Dim& quad) const { return mod(quad * bits, 8); }
  uint32_t mask() const { return 0x01010101U * ((1U << bits) - 1); }
};

struct Packing {
  enum class Offset : uint8_t { None, Minimum, ZeroPoint };

  int64_t rows = 0;
  int64_t depth = 0;  // A multiple of a block, and of both spans.
  int64_t bits = 0;   // Up to 8; 0 for floats.
  int64_t zero = 0;
  // Empty, or up to 16 signed bytes.
  Ints table;
  // Each is 16 or a multiple of 32.
  int64_t scale_span = kBlockValues;
  int64_t factor_span = 0;
  Offset offset = Offset::None;

  static Packing of(const Composite& composite);
  decltype(Composite::attributes) attributes() const;

  int64_t panels() const { return (rows + kPanelRows - 1) / kPanelRows; }
  int64_t blocks() const { return depth / kBlockValues; }
  // The weights of a block that share all their parameters.
  int64_t group() const {
    return std::min({kBlockValues, scale_span, factor_span > 0 ? factor_span : kBlockValues});
  }
  // Of scales, and of factors: 1 or 2.
  int64_t kinds() const { return offset == Offset::Minimum ? 2 : 1; }
  std::vector<BitPlane> planes() const;
};

}  // namespace tenon::sdk
