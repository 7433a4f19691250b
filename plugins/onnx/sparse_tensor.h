// Sparse constants.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon::onnx {

class SparseTensor {
 public:
  // `indices` has a row-major position for each of `values`, or a row of coordinates.
  SparseTensor(const Tensor& values, const Tensor& indices, Ints shape);

  Tensor dense() const;
  // A large matrix stays sparse, if that takes less memory.
  Value add_to(Graph& graph) const;

 private:
  Ints shape_;
  Tensor values_;
  // They rise.
  Tensor positions_;
};

}  // namespace tenon::onnx
