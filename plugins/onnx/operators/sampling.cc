// Operators that read an image at coordinates that come from a tensor.
#include "operators/interpolation.h"
#include "operators/sliding.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kMostSampledAxes = 3;

// A pixel that a sample reads. Its tensors are [N, 1, samples].
struct Tap {
  Value index;  // Row-major, over the axes so far.
  Value weight;
  Value is_inside;
};
using Taps = std::vector<Tap>;

Tap tap_at(Value pixel, Value weight, const Dim& size) {
  return {clamped_indices(pixel, size), weight, is_inside(pixel, size)};
}

Taps linear_taps(Value position, const Dim& size) {
  const Value left = floor(position);
  return {tap_at(left, left + 1.0 - position, size), tap_at(left + 1.0, position - left, size)};
}

// [N, C, samples] from [N, C, S...], given the taps along each spatial axis. Outside it is zero.
Value interpolate(Value x, const std::function<Taps(int64_t axis, const Dim& size)>& taps_along) {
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
  std::vector<Value> terms;
  for (const Tap& corner : corners) {
    const Value indices =
        broadcast(corner.index, {x.shape()[0], x.shape()[1], corner.index.shape()[2]});
    const Value pixels = gather_elements(flatten_from(x, 2), indices, 2);
    terms.push_back(select(corner.is_inside, pixels * corner.weight, zero_like(x)));
  }
  return fold(Op::Add, terms);
}

// Folds a coordinate back and forth between `low` and `low + span`.
Value reflect(Value position, double low, Value span) {
  const Value phase = operation(Op::Rem, {abs(position + -low), span * 2.0});
  return select(equal(span, zero_like(span)), span, minimum(phase, span * 2.0 - phase) + low);
}

// The pixels along an axis that a coordinate of the grid, in [-1, 1], reads.
Taps grid_taps(Call& call, Value coordinate, const Dim& size, std::string_view mode) {
  const std::string padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns = call.flag("align_corners");
  const Value span = dim_like(coordinate, aligns ? size - 1 : size);
  const double low = aligns ? 0 : -0.5;
  const auto brought_inside = [&](Value at) {
    if (padding == "reflection") at = reflect(at, low, span);
    return padding == "zeros" ? at : clamp(at, zero_like(span), dim_like(span, size - 1));
  };
  const Value position = (coordinate + 1.0) * span * 0.5 + low;
  if (mode == "nearest") {
    return {tap_at(operation(Op::Round, {brought_inside(position)}), one_like(position), size)};
  }
  if (mode.ends_with("linear")) return linear_taps(brought_inside(position), size);
  Taps taps;
  for (const double offset : {-1.0, 0.0, 1.0, 2.0}) {
    const Value pixel = floor(position) + offset;
    taps.push_back(tap_at(brought_inside(pixel), cubic_weight(abs(pixel - position), -0.75), size));
  }
  return taps;
}

Results import_grid_sample(Call& call) {
  const Value x = require_rank(call.input(0), 3);
  const int64_t count = x.rank() - 2;
  Value grid = call.float_input(1);
  const std::string mismatch =
      fmt::format("cannot sample {} with the grid {}", to_string(x.type()), to_string(grid.type()));
  if (grid.rank() != x.rank()) fail("{}", mismatch);
  require_same_size(count, grid.shape().back(), mismatch);
  require_same_size(x.shape()[0], grid.shape()[0], mismatch);
  const Value image = is_float(x.dtype()) ? x : cast(x, DType::F64);
  grid = cast(grid, image.dtype());
  const std::string mode = call.opset() < 20
                               ? call.choice("mode", {"bilinear", "nearest", "bicubic"})
                               : call.choice("mode", {"linear", "nearest", "cubic"});
  const Shape points = dims_between(grid, 1, count + 1);
  const Value samples = interpolate(image, [&](int64_t axis, const Dim& size) {
    const Value coordinate = slice_axis(grid, count + 1, count - 1 - axis, 1);
    return grid_taps(call, reshape(coordinate, {grid.shape()[0], 1, element_count(points)}), size,
                     mode);
  });
  return reshape(cast(samples, x.dtype()), dims_between(x, 0, 2) + points);
}

Results import_affine_grid(Call& call) {
  const Value theta = call.float_input(0);
  const Shape size = call.input_dims(1);
  const int64_t count = std::ssize(size) - 2;
  if (count < 1) fail("the size {} has no axis of pixels", to_string(size));
  require_same_shape({size[0], count, count + 1}, theta.shape(), "the matrices");
  const auto column = [&](int64_t index) {
    return unsqueeze(row_at(theta, 2, index), axes_from(1, count + 1));
  };
  Value grid = column(count);
  for (int64_t axis = 0; axis < count; ++axis) {
    const Dim& length = size[2 + axis];
    const Value index = positions(call.graph(), theta.dtype(), length, 1 + axis, count + 2);
    const Dim span = call.flag("align_corners") ? max(length - 1, 1) : length;
    const Value coordinate = (index * 2.0 - dim_like(index, length - 1)) / dim_like(index, span);
    grid = grid + coordinate * column(count - 1 - axis);
  }
  return grid;
}

// Samples a matrix of patches, and multiplies the filters by it.
Results import_deform_conv(Call& call) {
  const Value image = image_input(call);
  const Value x = call.float_input(0);
  const Value weights = call.input(1);
  const Sliding sliding =
      read_sliding(call, image, to_ints(dims_between(weights, 2, weights.rank())));
  const int64_t count = x.rank() - 2;
  const Shape outputs =
      dims_between(require_windows(call, windows(image, sliding, 0.0), image), 1, count + 1);
  const Shape kernel = to_dims(sliding.sizes);
  const int64_t groups = call.count("group", 1);
  const int64_t offset_groups = call.count("offset_group", 1);

  const Dim batch = x.shape()[0];
  const Dim planes = batch * offset_groups;
  const Dim taps = element_count(kernel);
  const Dim pixels = element_count(outputs);
  const Value offsets = reshape(call.input(2), {planes, taps, count, pixels});
  const Value grouped = reshape(
      x, Shape{planes, floor_div(x.shape()[1], offset_groups)} + dims_between(x, 2, x.rank()));
  Value patches = interpolate(grouped, [&](int64_t axis, const Dim& size) {
    const auto coordinate = [&](const Shape& shape, int64_t step) {
      return flatten_from(iota(call.graph(), {x.dtype(), shape}, axis), 0) *
             static_cast<double>(step);
    };
    const Value regular = unsqueeze(coordinate(kernel, sliding.dilations[axis]), {1}) +
                          coordinate(outputs, sliding.strides[axis]) -
                          dim_like(x, sliding.low[axis]);
    const Value position = regular + row_at(offsets, 2, axis);
    return linear_taps(reshape(position, {planes, 1, taps * pixels}), size);
  });
  if (call.has_input(4)) patches = patches * reshape(call.input(4), {planes, 1, taps * pixels});

  const Dim filters = weights.shape()[0];
  const Dim depth = weights.shape()[1] * taps;
  const Value product = matmul(reshape(weights, {groups, floor_div(filters, groups), depth}),
                               reshape(patches, {batch, groups, depth, pixels}));
  const Value y = reshape(product, Shape{batch, filters} + outputs);
  return call.has_input(3) ? y + align_to_axis(call.input(3), 1, y.rank()) : y;
}

constexpr Operator kSamplingOperators[] = {
    {"AffineGrid", import_affine_grid},
    {"DeformConv", import_deform_conv},
    {"GridSample", import_grid_sample},
};

}  // namespace

std::span<const Operator> sampling_operators() { return kSamplingOperators; }

}  // namespace tenon::onnx
