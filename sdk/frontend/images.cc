#include "tenon/sdk/frontend/images.h"

#include <algorithm>
#include <utility>

#include "tenon/ir/ordering.h"

namespace tenon::frontend {
namespace {

Ints channels_last_order(int64_t rank) {
  Ints order = identity_permutation(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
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

// Along one axis of the image, whose taps are the axis `tap_axis`. That axis goes.
Value add_up_taps(Value taps, int64_t axis, int64_t tap_axis, int64_t stride, int64_t dilation,
                  const Dim& low, const Dim& size) {
  constexpr int64_t kMostSpelledTaps = 16;
  const Dim count = taps.shape()[tap_axis];
  const auto placed = [&](Value x, const Dim& start, int64_t step) {
    return spread_along(x, axis, start - low, step, size);
  };
  const auto merged = [&] {
    Shape shape = taps.shape();
    shape[axis] = shape[axis] * count;
    shape.erase(shape.begin() + tap_axis);
    return reshape(move_axis(taps, tap_axis, axis + 1), shape);
  };
  if (count == stride && dilation == 1) return placed(merged(), 0, 1);
  if (count.is_constant() && count.constant() <= kMostSpelledTaps) {
    std::vector<Value> terms;
    for (int64_t tap = 0; tap < count.constant(); ++tap)
      terms.push_back(placed(row_at(taps, tap_axis, tap), tap * dilation, stride));
    return fold(Op::Add, terms);
  }
  Graph& graph = taps.graph();
  const Value places =
      positions(graph, DType::I64, taps.shape()[axis], 0, 2) * static_cast<double>(stride) +
      positions(graph, DType::I64, count) * static_cast<double>(dilation);
  const Value updates = merged();
  Shape reached = updates.shape();
  reached[axis] = taps.shape()[axis] * stride + count * dilation;
  return placed(scatter(Op::ScatterSum, broadcast(zero_like(taps), reached),
                        laid_along(places, axis, updates.rank()), updates, axis),
                0, 1);
}

}  // namespace

Value channels_last(Value x) { return transpose(x, channels_last_order(x.rank())); }

Value channels_first(Value x) {
  return transpose(x, inverse_permutation(channels_last_order(x.rank())));
}

Dim extent(const Sliding& sliding, size_t i) {
  return (Dim(sliding.sizes[i]) - 1) * sliding.dilations[i] + 1;
}

Value places_of_maxima(Value image, Value maxima, const Sliding& sliding) {
  const int64_t last = image.rank() - 1;
  const Ints tap_axes = axes_from(last, 2 * last - 1);
  const Value taps = windows(image, sliding, lowest(image.dtype()));
  Value is_maximum = equal(taps, unsqueeze(maxima, tap_axes));
  if (is_float(image.dtype())) is_maximum = is_maximum | is_nan(taps);
  const Value pixels = numbered(image.graph(), Shape{1} + dims_between(image, 1, last) + Shape{1});
  const Scalar nowhere = highest(DType::I64);
  const Value places =
      select(is_maximum, windows(pixels, sliding, nowhere), scalar_like(pixels, nowhere));
  return squeeze(reduce(Op::ReduceMin, places, tap_axes), tap_axes);
}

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

Sliding with_partial_windows(Value image, Sliding sliding) {
  for (size_t i = 0; i < sliding.sizes.size(); ++i) {
    Dim extra = max(min(sliding.strides[i] - 1, extent(sliding, i) - 1 - sliding.high[i]), 0);
    const Dim travel = image.shape()[i + 1] + sliding.low[i] + sliding.high[i] - extent(sliding, i);
    if (travel.is_constant()) extra = max(extra - mod(travel + extra, sliding.strides[i]), 0);
    sliding.high[i] = sliding.high[i] + extra;
  }
  return sliding;
}

Value filters_last(Value weights) {
  Ints order = axes_from(2, require_rank(weights, 3).rank());
  order.insert(order.end(), {1, 0});
  return transpose(weights, order);
}

Value transposed_conv(Value x, Value weights, const Sliding& sliding, int64_t groups,
                      const Shape& sizes) {
  const Value whole = uncropped_transpose(x, weights, sliding, groups);
  Shape low(x.rank());
  Shape high(x.rank());
  for (size_t i = 0; i < sizes.size(); ++i) {
    low[i + 1] = -sliding.low[i];
    high[i + 1] = sizes[i] + sliding.low[i] - whole.shape()[i + 1];
  }
  return pad_or_crop(whole, zero_like(x), low, high);
}

Value add_up_windows(Value taps, const Sliding& sliding, const Shape& sizes) {
  const int64_t count = std::ssize(sizes);
  for (int64_t i = 0; i < count; ++i) {
    taps = add_up_taps(taps, i + 1, count + 1, sliding.strides[i], sliding.dilations[i],
                       sliding.low[i], sizes[i]);
  }
  return taps;
}

Value spread_to_maxima(Value values, Value places, const Sliding& sliding, const Shape& sizes) {
  const Ints tap_axes = axes_from(values.rank() - 1, (2 * values.rank()) - 3);
  const Value pixels =
      windows(numbered(values.graph(), Shape{1} + sizes + Shape{1}), sliding, int64_t{-1});
  const Value is_chosen = equal(pixels, unsqueeze(places, tap_axes));
  return add_up_windows(select(is_chosen, unsqueeze(values, tap_axes), zero_like(values)), sliding,
                        sizes);
}

Value add_up_columns(Value columns, const Shape& places, const Sliding& sliding,
                     const Shape& sizes) {
  const Shape kernel = to_dims(sliding.sizes);
  const Dim taps = element_count(kernel);
  const Dim batch = columns.shape()[0];
  const Dim channels = floor_div(columns.shape()[1], taps);
  const Value split = reshape(columns, {batch, channels, taps, element_count(places)});
  return channels_first(add_up_windows(
      reshape(transpose(split, {0, 3, 2, 1}), Shape{batch} + places + kernel + Shape{channels}),
      sliding, sizes));
}

}  // namespace tenon::frontend
