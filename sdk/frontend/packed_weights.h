// Making packed weights (sdk/packing.h), and using them in a graph.
#pragma once

#include <array>

#include "tenon/sdk/packing.h"

namespace tenon::frontend {

struct PackedMatrix {
  sdk::Packing packing;
  std::vector<Tensor> tensors;
};

// One row, with a byte for each code. It starts as zeros. The second of each pair is for minima.
struct UnpackedRow {
  std::vector<uint8_t> codes;
  std::array<std::vector<float>, 2> scales;
  // The bits of signed bytes.
  std::array<std::vector<uint8_t>, 2> factors;
};

// Both call back for each row in order. Scales are stored in 16 bits if that changes none of them.
PackedMatrix pack_codes(const sdk::Packing& packing,
                        const std::function<void(int64_t index, UnpackedRow& row)>& fill);
PackedMatrix pack_floats(DType dtype, int64_t rows, int64_t depth,
                         const std::function<const uint8_t*(int64_t row)>& read_row);

// A matrix whose tensors are nodes.
class PackedWeights {
 public:
  PackedWeights(Graph& graph, const PackedMatrix& matrix);
  // Those that a packed product multiplies by.
  explicit PackedWeights(Value product);

  int64_t depth() const { return packing_.depth; }
  // F32 [depth, rows], as an encoding.
  Value decoded() const;
  // From F32 [..., depth] to [..., rows]. With `allows_int8`, a target may round `x`.
  Value multiply(Value x, bool allows_int8) const;
  // The F32 rows that I64 indices name, as Gather gives them. No others are decoded.
  Value gather_rows(Value indices) const;

 private:
  sdk::Packing packing_;
  std::vector<Value> tensors_;
};

}  // namespace tenon::frontend
