// What the operators that read between an image's pixels share.
#pragma once

#include "operators/operators.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {

// Whole-numbered floats as indices into an axis, with the edge standing for what lies outside.
inline Value clamped_indices(Value position, const Dim& size) {
  const Value index = cast(position, DType::I64);
  return clamp(index, zero_like(index), dim_like(index, size - 1));
}

inline Value is_inside(Value position, const Dim& size) {
  return less_equal(zero_like(position), position) & less(position, dim_like(position, size));
}

// Keys's kernel, whose slope at a distance of 1 is `a`.
inline Value cubic_weight(Value distance, double a) {
  const Value near = (distance * (a + 2) + -(a + 3)) * distance * distance + 1.0;
  const Value far = (((distance + -5.0) * distance + 8.0) * distance + -4.0) * a;
  return select(less(distance, one_like(distance)), near,
                select(less(distance, scalar_like(distance, 2.0)), far, zero_like(distance)));
}

}  // namespace tenon::onnx
