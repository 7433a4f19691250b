// Convolutions.
#include <utility>

#include "operators/sliding.h"
#include "tenon/ir/ordering.h"

namespace tenon::onnx {
namespace {

Value add_bias(Call& call, Value image) {
  return call.has_input(2) ? image + reshape(call.input(2), {image.shape().back()}) : image;
}

Results import_conv(Call& call) {
  const Value x = image_input(call);
  const Value weights = call.input(1);
  const Sliding sliding =
      padded_sliding(call, x, to_ints(dims_between(weights, 2, weights.rank())));
  Ints order = axes_from(2, weights.rank());
  order.insert(order.end(), {1, 0});
  const Value y = conv(x, transpose(weights, order), sliding, call.count("group", 1));
  return channels_first(add_bias(call, require_windows(call, y, x)));
}

// Along an axis of stride s, the outputs at s*q + r for one phase r are an ordinary convolution
// with the weights at s*t + r, reversed. So the phases become filters, and no zero is multiplied.
// This turns [C, F / groups, K...] into [T..., C / groups, F, phases...]. Where s does not divide
// K, the first tap of the last phases is padding.
Value phase_filters(Value weights, const Ints& strides, int64_t groups) {
  const int64_t count = std::ssize(strides);
  const Dim channels = floor_div(weights.shape()[0], groups);
  Shape high(2);
  Shape split{groups, channels, weights.shape()[1]};
  Ints taps;
  Ints rest{1, 0, 2};
  for (int64_t i = 0; i < count; ++i) {
    const Dim& size = weights.shape()[2 + i];
    high.push_back(mod(-size, strides[i]));
    split.insert(split.end(), {ceil_div(size, strides[i]), strides[i]});
    taps.push_back(3 + (2 * i));
    rest.push_back(4 + (2 * i));
  }
  weights = reshape(pad(weights, zero_like(weights), Shape(count + 2), high), split);
  for (const int64_t axis : taps)
    weights = slice_axis(weights, axis, split[axis] - 1, split[axis], -1);
  taps.insert(taps.end(), rest.begin(), rest.end());
  weights = transpose(weights, taps);
  return reshape(weights,
                 dims_between(weights, 0, count + 1) + Shape{split[2] * groups} + to_dims(strides));
}

// Gives [N, Q..., F, phases...]. From `axis` on, the phases with a tap of padding are convolved
// apart and without it: an infinite pixel times that zero would spoil outputs beyond its reach.
Value convolve_phases(Value x, Value filters, Sliding full, const Ints& sizes, int64_t groups,
                      int64_t axis = 0) {
  const int64_t count = std::ssize(sizes);
  if (axis == count) {
    const Value y = conv(x, flatten_from(filters, count + 1), full, groups);
    return reshape(
        y, dims_between(y, 0, count + 1) + dims_between(filters, count + 1, filters.rank()));
  }
  const int64_t along = count + 2 + axis;
  const int64_t phases = filters.shape()[along].constant();
  const int64_t longer = sizes[axis] % phases;
  const auto convolved = [&](Value part) {
    return convolve_phases(x, part, full, sizes, groups, axis + 1);
  };
  if (longer == 0) return convolved(filters);
  const Value first = convolved(slice_axis(filters, along, 0, longer));
  const Dim taps = filters.shape()[axis] - 1;
  if (taps == 0) return resized_axis(first, along, phases);
  full.low[axis] = taps - 1;
  const Value shorter = slice_axis(filters, along, longer, phases - longer);
  return concat({first, convolved(slice_axis(shorter, axis, 1, taps))}, along);
}

// [N, Q..., F, phases...] to [N, Q * phases..., F].
Value interleave_phases(Value x) {
  const int64_t count = (x.rank() - 2) / 2;
  Ints order{0};
  Shape shape{x.shape()[0]};
  for (int64_t i = 0; i < count; ++i) {
    order.insert(order.end(), {1 + i, count + 2 + i});
    shape.push_back(x.shape()[1 + i] * x.shape()[count + 2 + i]);
  }
  order.push_back(count + 1);
  shape.push_back(x.shape()[count + 1]);
  return reshape(transpose(x, order), shape);
}

// Every output that a pixel reaches, and perhaps some zeros after them. Along a dilated axis the
// pixels are spread out by the stride, which leaves one phase.
Value uncropped_transpose(Value x, Value weights, const Sliding& sliding, int64_t groups) {
  const size_t count = sliding.sizes.size();
  Ints phases = sliding.strides;
  Ints gaps(x.rank());
  Sliding full{{}, Ints(count, 1), sliding.dilations};
  for (size_t i = 0; i < count; ++i) {
    if (sliding.dilations[i] > 1) gaps[i + 1] = std::exchange(phases[i], 1) - 1;
    full.low.push_back((ceil_div(sliding.sizes[i], phases[i]) - 1) * sliding.dilations[i]);
  }
  full.high = full.low;
  x = pad(x, zero_like(x), Shape(x.rank()), Shape(x.rank()), gaps);
  const Value filters = phase_filters(weights, phases, groups);
  return interleave_phases(convolve_phases(x, filters, full, sliding.sizes, groups));
}

Results import_conv_transpose(Call& call) {
  const Value x = image_input(call);
  const Value weights = call.input(1);
  Sliding sliding = read_sliding(call, x, to_ints(dims_between(weights, 2, weights.rank())));
  const size_t count = sliding.sizes.size();
  const Value uncropped = uncropped_transpose(x, weights, sliding, call.count("group", 1));

  const std::string mode = auto_pad(call);
  const Ints output_padding = per_axis(call, "output_padding", count, 0);
  Ints output_shape = call.ints("output_shape", Ints());
  if (output_shape.size() == count + 2)
    output_shape.erase(output_shape.begin(), output_shape.begin() + 2);
  if (!output_shape.empty()) require_count("'output_shape'", output_shape.size(), count);
  Shape low(x.rank());
  Shape high(x.rank());
  for (size_t i = 0; i < count; ++i) {
    const Dim& from = x.shape()[i + 1];
    const Dim natural = (from - 1) * sliding.strides[i] + extent(sliding, i) + output_padding[i];
    Dim size = natural - sliding.low[i] - sliding.high[i];
    if (!output_shape.empty() || mode.starts_with("SAME")) {
      size = output_shape.empty() ? min(from * sliding.strides[i], natural) : output_shape[i];
      split_padding(sliding, i, max(natural - size, 0), mode == "SAME_UPPER");
    }
    low[i + 1] = -sliding.low[i];
    high[i + 1] = size + sliding.low[i] - uncropped.shape()[i + 1];
  }
  return channels_first(add_bias(call, pad_or_crop(uncropped, zero_like(x), low, high)));
}

// Adds each element of each block to the pixel from which a window would have taken it.
Results import_col2im(Call& call) {
  const Value blocks = call.input(0);
  require_count("the input's shape", blocks.rank(), 3);
  const Shape size = call.input_dims(1);
  const Value image = broadcast(zero_like(blocks), Shape{1} + size + Shape{1});
  const Sliding sliding = read_sliding(call, require_rank(image, 3), call.input_ints(2));
  const Shape padded = pad_image(image, sliding, 0.0).shape();
  const Sliding unpadded{sliding.sizes, sliding.strides, sliding.dilations, Shape(size.size()),
                         Shape(size.size())};
  const Value sources = windows(numbered(call.graph(), padded), unpadded, 0.0);
  const Dim taps = element_count(to_dims(sliding.sizes));
  const Dim count = element_count(dims_between(sources, 1, image.rank() - 1));
  require_same_shape({floor_div(blocks.shape()[1], taps) * taps, count}, dims_between(blocks, 1, 3),
                     fmt::format("blocks of {} pixels", to_string(taps)));
  const Shape planes{blocks.shape()[0], floor_div(blocks.shape()[1], taps)};
  const Value sums =
      scatter(Op::ScatterSum, broadcast(zero_like(blocks), planes + Shape{element_count(padded)}),
              reshape(transpose_matrix(reshape(sources, {count, taps})), {1, 1, taps * count}),
              reshape(blocks, planes + Shape{taps * count}), 2);
  return slice(reshape(sums, planes + Shape(padded.begin() + 1, padded.end() - 1)),
               Shape(2) + sliding.low, planes + size, Ints(image.rank(), 1));
}

constexpr Operator kConvolutionOperators[] = {
    {"Col2Im", import_col2im},
    {"Conv", import_conv},
    {"ConvTranspose", import_conv_transpose},
};

}  // namespace

std::span<const Operator> convolution_operators() { return kConvolutionOperators; }

}  // namespace tenon::onnx
