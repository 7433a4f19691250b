#include "tenon/sdk/frontend/sampling.h"

#include "tenon/sdk/frontend/images.h"

namespace tenon::frontend {
namespace {

constexpr int64_t kMostSampledAxes = 3;

Tap tap_at(Value pixel, Value weight, const Dim& size) {
  return {clamped_indices(pixel, size), weight, is_inside(pixel, size)};
}

// Folds a coordinate back and forth between `low` and `low + span`.
Value reflect(Value position, double low, Value span) {
  const Value phase = operation(Op::Rem, {abs(position + -low), span * 2.0});
  return select(equal(span, zero_like(span)), span, minimum(phase, span * 2.0 - phase) + low);
}

// The pixels along an axis that a coordinate of the grid, in [-1, 1], reads.
Taps grid_taps(Value coordinate, const Dim& size, const GridMethod& method) {
  const Value span = dim_like(coordinate, method.aligns_corners ? size - 1 : size);
  const double low = method.aligns_corners ? 0 : -0.5;
  const auto brought_inside = [&](Value at) {
    if (method.padding == "reflection") at = reflect(at, low, span);
    return method.padding == "zeros" ? at : clamp(at, zero_like(span), dim_like(span, size - 1));
  };
  const Value position = (coordinate + 1.0) * span * 0.5 + low;
  if (method.mode == "nearest") {
    return {tap_at(operation(Op::Round, {brought_inside(position)}), one_like(position), size)};
  }
  if (method.mode.ends_with("linear")) return linear_taps(brought_inside(position), size);
  Taps taps;
  for (const double offset : {-1.0, 0.0, 1.0, 2.0}) {
    const Value pixel = floor(position) + offset;
    taps.push_back(tap_at(brought_inside(pixel), cubic_weight(abs(pixel - position), -0.75), size));
  }
  return taps;
}

Taps corners_of(Value x, const TapsAlong& taps_along) {
  if (x.rank() - 2 > kMostSampledAxes) fail("it takes at most {} spatial axes", kMostSampledAxes);
  Taps corners = taps_along(0, x.shape()[2]);
  for (int64_t axis = 1; axis < x.rank() - 2; ++axis) {
    const Dim& size = x.shape()[2 + axis];
    const Taps taps = taps_along(axis, size);
    Taps product;
    for (const Tap& corner : corners) {
      for (const Tap& tap : taps) {
        product.push_back({corner.index * dim_like(tap.index, size) + tap.index,
                           corner.weight * tap.weight, corner.is_inside & tap.is_inside});
      }
    }
    corners = product;
  }
  return corners;
}

}  // namespace

Taps linear_taps(Value position, const Dim& size) {
  const Value left = floor(position);
  return {tap_at(left, left + 1.0 - position, size), tap_at(left + 1.0, position - left, size)};
}

Value interpolate(Value x, const TapsAlong& taps_along) {
  std::vector<Value> terms;
  for (const Tap& corner : corners_of(x, taps_along)) {
    const Value indices =
        broadcast(corner.index, {x.shape()[0], x.shape()[1], corner.index.shape()[2]});
    const Value pixels = gather_elements(flatten_from(x, 2), indices, 2);
    terms.push_back(select(corner.is_inside, pixels * corner.weight, zero_like(x)));
  }
  return fold(Op::Add, terms);
}

Value interpolate_channels(Value x, const TapsAlong& taps_along) {
  const Dim area = element_count(dims_between(x, 2, x.rank()));
  const Value pixels = reshape(channels_last(x), {x.shape()[0] * area, x.shape()[1]});
  std::vector<Value> terms;
  for (const Tap& corner : corners_of(x, taps_along)) {
    const Value image = positions(x.graph(), corner.index.dtype(), x.shape()[0], 0, 2);
    const Value rows = flatten_from(corner.index, 1) + image * dim_like(image, area);
    terms.push_back(select(transpose_matrix(corner.is_inside),
                           gather(pixels, rows, 0) * transpose_matrix(corner.weight),
                           zero_like(x)));
  }
  return fold(Op::Add, terms);
}

Value sample_grid(Value x, Value grid, const GridMethod& method) {
  const int64_t count = x.rank() - 2;
  const Shape points = dims_between(grid, 1, count + 1);
  const Value samples = interpolate(x, [&](int64_t axis, const Dim& size) {
    const Value coordinate = slice_axis(grid, count + 1, count - 1 - axis, 1);
    return grid_taps(reshape(coordinate, {grid.shape()[0], 1, element_count(points)}), size,
                     method);
  });
  return reshape(samples, dims_between(x, 0, 2) + points);
}

Value affine_grid(Value theta, const Shape& size, bool aligns_corners) {
  const int64_t count = std::ssize(size) - 2;
  if (count < 1) fail("the size {} has no axis of pixels", to_string(size));
  require_same_shape({size[0], count, count + 1}, theta.shape(), "the matrices");
  const auto column = [&](int64_t index) {
    return unsqueeze(row_at(theta, 2, index), axes_from(1, count + 1));
  };
  Value grid = column(count);
  for (int64_t axis = 0; axis < count; ++axis) {
    const Dim& length = size[2 + axis];
    const Value index = positions(theta.graph(), theta.dtype(), length, 1 + axis, count + 2);
    const Dim span = aligns_corners ? max(length - 1, 1) : length;
    const Value coordinate = (index * 2.0 - dim_like(index, length - 1)) / dim_like(index, span);
    grid = grid + coordinate * column(count - 1 - axis);
  }
  return grid;
}

}  // namespace tenon::frontend
