// Pooling. An index is a position among the pixels of one channel.
#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/images.h"

namespace tenon::torch {
namespace {

Value image_of(Value x, const Call& call) {
  return channels_last(with_batch(x, spatial_rank(call)));
}

Sliding pool_sliding(Call& call, Value image) {
  const Sliding sliding = read_sliding(call, spatial_rank(call));
  return call.flag("ceil_mode") ? with_partial_windows(image, sliding) : sliding;
}

Results max_pool(Call& call) {
  const Value image = image_of(call.tensor(0), call);
  const Sliding sliding = pool_sliding(call, image);
  const Value maxima = pool(Op::MaxPool, image, sliding);
  if (!call.wants(1)) return {channels_first(maxima)};
  return {channels_first(maxima), channels_first(places_of_maxima(image, maxima, sliding))};
}

Value max_pool_gradient(Value gradient, Call& call) {
  const Value image = image_of(call.tensor(1), call);
  const Value places = image_of(call.tensor("indices"), call);
  return channels_first(spread_to_maxima(image_of(gradient, call), places,
                                         pool_sliding(call, image),
                                         dims_between(image, 1, image.rank() - 1)));
}

Value average_pool(Value x, Call& call) {
  const Value image = image_of(x, call);
  const Sliding sliding = pool_sliding(call, image);
  const Value counts = window_counts(image, read_sliding(call, spatial_rank(call)), sliding,
                                     call.flag("count_include_pad", true));
  return channels_first(
      pool(Op::SumPool, image, sliding) /
      (call.has("divisor_override") ? call.factor("divisor_override", x, 1) : counts));
}

// The windows of one axis, whose lengths differ. Each is filled up with its last element.
struct AdaptiveWindows {
  Value indices;
  Value is_own;
  Value lengths;
};

AdaptiveWindows adaptive_windows(Graph& graph, const Dim& from, const Dim& to) {
  const Value window = positions(graph, DType::I64, to, 0, 2);
  const auto number = [&](const Dim& dim) { return dim_like(window, dim); };
  const Value start = window * number(from) / number(to);
  const Value end = ((window + 1.0) * number(from) + number(to - 1)) / number(to);
  const Value taps =
      start + positions(graph, DType::I64, ceil_div(from, to) + min(mod(from, to), 1));
  return {minimum(taps, end + -1.0), less(taps, end), end - start};
}

Value adaptive_average(Value x, const Call& call, const Shape& result) {
  const int64_t first = require_rank(x, spatial_rank(call)).rank() - spatial_rank(call);
  require_count("the result's shape", result.size(), x.rank());
  if (element_count(std::span(result).subspan(first)) == 1)
    return mean(x, axes_from(first, x.rank()));
  for (int64_t axis = first; axis < x.rank(); ++axis) {
    if (x.shape().at(axis) == result[axis]) continue;
    const auto [indices, is_own, lengths] =
        adaptive_windows(x.graph(), x.shape().at(axis), result[axis]);
    const Value taps =
        select(align_to_axis(is_own, axis, x.rank() + 1), gather(x, indices, axis), zero_like(x));
    x = squeeze(reduce(Op::ReduceSum, taps, {axis + 1}) /
                    align_to_axis(cast(lengths, x.dtype()), axis, taps.rank()),
                {axis + 1});
  }
  return x;
}

// From the last axis on, so that the first of equal maxima wins.
Results adaptive_maximum(Call& call) {
  Value x = call.tensor(0);
  const int64_t first = require_rank(x, spatial_rank(call)).rank() - spatial_rank(call);
  const Shape result = call.result_shape();
  call.ignore({1});
  Value places = broadcast(numbered(call.graph(), dims_between(x, first, x.rank())), x.shape());
  for (int64_t axis = x.rank(); axis-- > first;) {
    const Value indices =
        adaptive_windows(call.graph(), x.shape().at(axis), result.at(axis)).indices;
    const Value taps = gather(x, indices, axis);
    const Value best = position_of_extreme(Op::ReduceMax, taps, axis + 1, false);
    places = squeeze(gather_elements(gather(places, indices, axis), best, axis + 1), {axis + 1});
    x = squeeze(reduce(Op::ReduceMax, taps, {axis + 1}), {axis + 1});
  }
  return {x, places};
}

// Each element goes to its index, in a tensor of the declared shape.
Value placed_at(Op op, Value x, Value indices, Call& call) {
  const int64_t first = require_rank(x, spatial_rank(call)).rank() - spatial_rank(call);
  const Value all = broadcast(zero_like(x), call.result_shape());
  return reshape(scatter(op, flatten_from(all, first), flatten_from(indices, first),
                         flatten_from(x, first), first),
                 all.shape());
}

}  // namespace

Operators pool_operators() {
  return {
      {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
       "max_pool3d_with_indices",
       max_pool},
      {"max_pool2d_with_indices_backward max_pool3d_with_indices_backward", max_pool_gradient},
      {"avg_pool1d avg_pool2d avg_pool3d", average_pool},
      {"avg_pool2d_backward avg_pool3d_backward",
       [](Value gradient, Call& call) {
         return gradient_of(gradient, call, [&](Value x) { return average_pool(x, call); });
       }},
      {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d "
       "_adaptive_avg_pool3d",
       [](Value x, Call& call) {
         call.ignore({1});
         return adaptive_average(x, call, call.result_shape());
       }},
      {"_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward",
       [](Value gradient, Call& call) {
         return gradient_of(gradient, call,
                            [&](Value x) { return adaptive_average(x, call, gradient.shape()); });
       }},
      {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", adaptive_maximum},
      {"adaptive_max_pool2d_backward adaptive_max_pool3d_backward",
       [](Value gradient, Call& call) {
         call.ignore({1});
         return placed_at(Op::ScatterSum, gradient, call.tensor(2), call);
       }},
      {"max_unpool2d max_unpool3d",
       [](Value x, Call& call) {
         call.ignore({2, "stride", "padding"});
         return placed_at(Op::Scatter, x, call.tensor(1), call);
       }},
  };
}

}  // namespace tenon::torch
