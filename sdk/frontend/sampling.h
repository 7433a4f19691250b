// Reading an image between its pixels. Images are [N, C, S...].
#pragma once

#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {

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

// A pixel that a sample reads. Its tensors are [N, 1, samples].
struct Tap {
  Value index;  // Row-major, over the axes so far.
  Value weight;
  Value is_inside;
};

using Taps = std::vector<Tap>;

Taps linear_taps(Value position, const Dim& size);
using TapsAlong = std::function<Taps(int64_t axis, const Dim& size)>;
// [N, C, samples], given the taps along each spatial axis. Outside the image it is zero.
Value interpolate(Value x, const TapsAlong& taps_along);
// The same as [N, samples, C], which reads runs of channels where that reads single elements.
Value interpolate_channels(Value x, const TapsAlong& taps_along);

struct GridMethod {
  // "nearest", or one that ends in "linear" or "cubic".
  std::string mode;
  // "zeros", "border" or "reflection".
  std::string padding;
  bool aligns_corners = false;
};

// The grid is [N, points..., coordinates], from -1 to 1, with that of the last axis first.
Value sample_grid(Value x, Value grid, const GridMethod& method);
// Such a grid for an image of `size`, from a matrix for each of the batch.
Value affine_grid(Value theta, const Shape& size, bool aligns_corners);

}  // namespace tenon::frontend
