// Operators that read an image at coordinates that come from a tensor.
#include "tenon/sdk/frontend/sampling.h"
#include "operators/sliding.h"

namespace tenon::onnx {
namespace {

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
  const GridMethod method{mode, call.choice("padding_mode", {"zeros", "border", "reflection"}),
                          call.flag("align_corners")};
  return cast(sample_grid(image, grid, method), x.dtype());
}

Results import_affine_grid(Call& call) {
  return affine_grid(call.float_input(0), call.input_dims(1), call.flag("align_corners"));
}

// Samples the patches as the lines of an image, and convolves those.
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
  const auto by_pixel = [&](Value by_tap) { return flatten_from(transpose_matrix(by_tap), 1); };
  Value patches = interpolate_channels(grouped, [&](int64_t axis, const Dim& size) {
    const auto coordinate = [&](const Shape& shape, int64_t step) {
      return flatten_from(iota(call.graph(), {x.dtype(), shape}, axis), 0) *
             static_cast<double>(step);
    };
    const Value regular = unsqueeze(coordinate(kernel, sliding.dilations[axis]), {1}) +
                          coordinate(outputs, sliding.strides[axis]) -
                          dim_like(x, sliding.low[axis]);
    return linear_taps(unsqueeze(by_pixel(regular + row_at(offsets, 2, axis)), {1}), size);
  });
  if (call.has_input(4))
    patches = patches * unsqueeze(by_pixel(reshape(call.input(4), {planes, taps, pixels})), {2});
  patches = reshape(patches, {batch, offset_groups, pixels * taps, grouped.shape()[1]});
  patches = reshape(transpose(patches, {0, 2, 1, 3}), {batch, pixels, taps, x.shape()[1]});

  const Dim filters = weights.shape()[0];
  const Value line =
      transpose(reshape(weights, {filters, weights.shape()[1], 1, taps}), {2, 3, 1, 0});
  const Sliding whole{.strides = {1, 1}, .dilations = {1, 1}, .low = Shape(2), .high = Shape(2)};
  const Value y = channels_first(
      reshape(conv(patches, line, whole, groups), Shape{batch} + outputs + Shape{filters}));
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
