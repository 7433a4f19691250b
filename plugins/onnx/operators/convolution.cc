// Convolutions and pools. ONNX's images are [N, C, S...], and the IR's are [N, S..., C].
#include <algorithm>

#include "operators/helpers.h"

namespace tenon::onnx {
namespace {

Ints channels_last_order(int64_t rank) {
  Ints order = identity_permutation(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Value image_input(Call& call) {
  const Value x = require_rank(call.input(0), 3);
  return transpose(x, channels_last_order(x.rank()));
}

Value channels_first(Value x) {
  return transpose(x, inverse_permutation(channels_last_order(x.rank())));
}

Ints per_axis(Call& call, std::string_view name, size_t count, int64_t least) {
  Ints values = call.ints(name, Ints());
  if (values.empty()) values.assign(count, least);
  require_count(fmt::format("'{}'", name), values.size(), count);
  if (std::ranges::min(values) < least) fail("'{}' must be at least {}", name, least);
  return values;
}

// The distance that a window spans along spatial axis `i`.
Dim extent(const Sliding& sliding, size_t i) {
  return (Dim(sliding.sizes[i]) - 1) * sliding.dilations[i] + 1;
}

std::string auto_pad(Call& call) {
  // Some exporters write an empty string for the default.
  if (call.has("auto_pad") && call.text("auto_pad").empty()) return "NOTSET";
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

// With the explicit padding only.
Sliding read_sliding(Call& call, Value image, const Ints& sizes) {
  const size_t count = image.rank() - 2;
  require_count("the kernel's shape", sizes.size(), count);
  if (call.ints("kernel_shape", sizes) != sizes) fail("'kernel_shape' does not match the weights");
  if (std::ranges::min(sizes) < 1) fail("the kernel is empty");
  Shape pads = to_dims(per_axis(call, "pads", 2 * count, 0));
  if (auto_pad(call) != "NOTSET") pads.assign(2 * count, 0);
  const auto middle = pads.begin() + std::ssize(sizes);
  return {sizes,
          per_axis(call, "strides", count, 1),
          per_axis(call, "dilations", count, 1),
          {pads.begin(), middle},
          {middle, pads.end()}};
}

void split_padding(Sliding& sliding, size_t i, const Dim& total, bool more_after) {
  sliding.low[i] = more_after ? floor_div(total, 2) : ceil_div(total, 2);
  sliding.high[i] = total - sliding.low[i];
}

Sliding padded_sliding(Call& call, Value image, const Ints& sizes) {
  Sliding sliding = read_sliding(call, image, sizes);
  const std::string mode = auto_pad(call);
  for (size_t i = 0; i < sizes.size() && mode.starts_with("SAME"); ++i) {
    const Dim uncovered = mod(image.shape()[i + 1] - 1, sliding.strides[i]);
    split_padding(sliding, i, max(extent(sliding, i) - 1 - uncovered, 0), mode == "SAME_UPPER");
  }
  return sliding;
}

Value require_windows(Value result, Value image) {
  for (int64_t axis = 1; axis + 1 < image.rank(); ++axis) {
    if (result.shape()[axis] == 0) {
      fail("the window is larger than its input, of size {}; give the model a larger input",
           to_string(dims_between(image, 1, image.rank() - 1)));
    }
  }
  return result;
}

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
  const Value y = conv(x, transpose(weights, order), sliding, call.integer("group", 1));
  return channels_first(add_bias(call, require_windows(y, x)));
}

// Along an axis of stride s, the outputs at s*q + r for one phase r are an ordinary convolution
// with the weights at s*t + r, reversed. So the phases become filters, and no zero is multiplied.
// This turns [C, F / groups, K...] into [T..., C / groups, F * phases].
Value phase_filters(Value weights, const Sliding& sliding, int64_t groups) {
  const int64_t count = std::ssize(sliding.sizes);
  const Dim channels = floor_div(weights.shape()[0], groups);
  Shape high(2);
  Ints interior(2);
  Shape split{groups, channels, weights.shape()[1]};
  Ints taps;
  Ints rest{1, 0, 2};
  for (int64_t i = 0; i < count; ++i) {
    high.push_back(mod(-extent(sliding, i), sliding.strides[i]));
    interior.push_back(sliding.dilations[i] - 1);
    split.insert(split.end(),
                 {ceil_div(extent(sliding, i), sliding.strides[i]), sliding.strides[i]});
    taps.push_back(3 + (2 * i));
    rest.push_back(4 + (2 * i));
  }
  weights = reshape(pad(weights, zero_like(weights), Shape(count + 2), high, interior), split);
  for (const int64_t axis : taps)
    weights = slice_axis(weights, axis, split[axis] - 1, split[axis], -1);
  taps.insert(taps.end(), rest.begin(), rest.end());
  return flatten_from(transpose(weights, taps), count + 1);
}

// [N, Q..., F * phases] to [N, Q * stride..., F].
Value interleave_phases(Value x, const Ints& strides) {
  const int64_t count = std::ssize(strides);
  const Dim filters = floor_div(x.shape().back(), element_count(to_dims(strides)));
  Ints order{0};
  Shape shape{x.shape()[0]};
  for (int64_t i = 0; i < count; ++i) {
    order.insert(order.end(), {1 + i, count + 2 + i});
    shape.push_back(x.shape()[1 + i] * strides[i]);
  }
  order.push_back(count + 1);
  shape.push_back(filters);
  const Value split = reshape(x, dims_between(x, 0, count + 1) + Shape{filters} + to_dims(strides));
  return reshape(transpose(split, order), shape);
}

Results import_conv_transpose(Call& call) {
  const Value x = image_input(call);
  const Value weights = call.input(1);
  Sliding sliding = read_sliding(call, x, to_ints(dims_between(weights, 2, weights.rank())));
  const size_t count = sliding.sizes.size();
  const int64_t groups = call.integer("group", 1);
  if (groups < 1) fail("'group' must be at least 1");
  const Value filters = phase_filters(weights, sliding, groups);
  Sliding full{{}, Ints(count, 1), Ints(count, 1)};
  for (size_t i = 0; i < count; ++i) full.low.push_back(filters.shape()[i] - 1);
  full.high = full.low;
  const Value uncropped = interleave_phases(conv(x, filters, full, groups), sliding.strides);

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

// In ceil mode there is one more window where that one starts before the image ends.
Sliding with_ceil_mode(Call& call, Value image, Sliding sliding) {
  if (!call.flag("ceil_mode") || auto_pad(call).starts_with("SAME")) return sliding;
  for (size_t i = 0; i < sliding.sizes.size(); ++i) {
    Dim extra = max(min(sliding.strides[i] - 1, extent(sliding, i) - 1 - sliding.high[i]), 0);
    const Dim travel = image.shape()[i + 1] + sliding.low[i] + sliding.high[i] - extent(sliding, i);
    if (travel.is_constant()) extra = max(extra - mod(travel + extra, sliding.strides[i]), 0);
    sliding.high[i] = sliding.high[i] + extra;
  }
  return sliding;
}

Value pool_image(Op op, Value image, const Sliding& sliding) {
  return require_windows(pool(op, image, sliding), image);
}

Results import_max_pool(Call& call) {
  const Value x = image_input(call);
  // It concerns only the indices, which are refused.
  call.ignore("storage_order");
  const Sliding sliding = padded_sliding(call, x, call.ints("kernel_shape"));
  return channels_first(pool_image(Op::MaxPool, x, with_ceil_mode(call, x, sliding)));
}

// How many taps of each window fall on the image, or on its padding too if that counts. What
// ceil mode adds, which is the difference between the two slidings, never counts.
Value window_counts(Value image, const Sliding& padded, Sliding sliding, bool counts_padding) {
  Shape shape(image.rank(), 1);
  bool is_uniform = true;
  for (size_t i = 0; i < sliding.sizes.size(); ++i) {
    shape[i + 1] = image.shape()[i + 1];
    if (counts_padding) {
      shape[i + 1] = padded.low[i] + shape[i + 1] + padded.high[i];
      sliding.low[i] = 0;
      sliding.high[i] = sliding.high[i] - padded.high[i];
    }
    is_uniform = is_uniform && sliding.low[i] == 0 && sliding.high[i] == 0;
  }
  if (is_uniform) return dim_like(image, element_count(to_dims(sliding.sizes)));
  return pool(Op::SumPool, broadcast(one_like(image), shape), sliding);
}

Results import_average_pool(Call& call) {
  const Value x = image_input(call);
  const Sliding padded = padded_sliding(call, x, call.ints("kernel_shape"));
  const Sliding sliding = with_ceil_mode(call, x, padded);
  const Value total = pool_image(Op::SumPool, x, sliding);
  return channels_first(total / window_counts(x, padded, sliding, call.flag("count_include_pad")));
}

template <typename Sum>
Value lp_norm(Call& call, Value x, const Sum& sum) {
  const auto p = static_cast<double>(call.integer("p", 2));
  if (p == 2) return sqrt(sum(x * x));
  return pow(sum(pow(abs(x), scalar_like(x, p))), scalar_like(x, 1 / p));
}

Results import_lp_pool(Call& call) {
  const Value x = image_input(call);
  const Sliding sliding =
      with_ceil_mode(call, x, padded_sliding(call, x, call.ints("kernel_shape")));
  return channels_first(
      lp_norm(call, x, [&](Value y) { return pool_image(Op::SumPool, y, sliding); }));
}

Ints spatial_axes(Call& call) { return axes_from(2, call.input(0).rank()); }

Results import_global_average_pool(Call& call) {
  return mean(call.float_input(0), spatial_axes(call));
}

Results import_global_max_pool(Call& call) {
  return reduce(Op::ReduceMax, call.input(0), spatial_axes(call));
}

Results import_global_lp_pool(Call& call) {
  return lp_norm(call, call.input(0),
                 [&](Value y) { return reduce(Op::ReduceSum, y, spatial_axes(call)); });
}

constexpr Operator kConvolutionOperators[] = {
    {"AveragePool", import_average_pool},
    {"Conv", import_conv},
    {"ConvTranspose", import_conv_transpose},
    {"GlobalAveragePool", import_global_average_pool},
    {"GlobalLpPool", import_global_lp_pool},
    {"GlobalMaxPool", import_global_max_pool},
    {"LpPool", import_lp_pool},
    {"MaxPool", import_max_pool},
};

}  // namespace

std::span<const Operator> convolution_operators() { return kConvolutionOperators; }

}  // namespace tenon::onnx
