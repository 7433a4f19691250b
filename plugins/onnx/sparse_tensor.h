// Sparse constants, which the IR holds as dense ones.
#pragma once

#include "tenon/ir/tensor.h"

namespace tenon::onnx {

// `indices` has a row-major position for each of `values`, or a row of coordinates.
Tensor densify(const Tensor& values, const Tensor& indices, const Ints& shape);

}  // namespace tenon::onnx
