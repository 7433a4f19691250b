// The weights of MatMulNBits and GatherBlockQuantized, in the layout that fast kernels read.
#pragma once

#include "tenon/sdk/frontend/packed_weights.h"

namespace tenon::onnx {

// Each row is cut into blocks, which have a scale and a zero point each. Codes and zero points fill
// their bytes from the lowest bit on, and each row of zero points starts a byte.
struct BlockWeights {
  Value codes;
  Value scales;
  std::optional<Value> zero_points;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t block = 0;
  int64_t bits = 0;
};

// None unless they are constants of the right sizes, whose blocks fill the rows and suit the
// layout.
std::optional<frontend::PackedWeights> pack(const BlockWeights& weights);

}  // namespace tenon::onnx
