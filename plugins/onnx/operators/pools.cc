// Pools.
#include <algorithm>

#include "operators/sliding.h"
#include "tenon/ir/ordering.h"

namespace tenon::onnx {
namespace {

Sliding with_ceil_mode(Call& call, Value image, const Sliding& sliding) {
  const bool rounds_up = call.flag("ceil_mode") && !auto_pad(call).starts_with("SAME");
  return rounds_up ? with_partial_windows(image, sliding) : sliding;
}

Value pool_image(Call& call, Op op, Value image, const Sliding& sliding) {
  return require_windows(call, pool(op, image, sliding), image);
}

Results import_max_pool(Call& call) {
  const Value x = image_input(call);
  const bool is_column_major = call.flag("storage_order");
  const Sliding sliding =
      with_ceil_mode(call, x, padded_sliding(call, x, call.ints("kernel_shape")));
  const Value maxima = pool_image(call, Op::MaxPool, x, sliding);
  if (!call.wants_output(1)) return channels_first(maxima);

  Value places = channels_first(places_of_maxima(x, maxima, sliding));
  Shape size = dims_between(x, 1, x.rank() - 1);
  if (is_column_major) {
    std::ranges::reverse(size);
    Ints reversed = identity_permutation(std::ssize(size));
    std::ranges::reverse(reversed);
    places = gather(flatten_from(transpose(numbered(call.graph(), size), reversed), 0), places, 0);
  }
  const Value plane =
      align_to_axis(numbered(call.graph(), dims_between(places, 0, 2)), 0, x.rank());
  return std::vector{channels_first(maxima), plane * dim_like(plane, element_count(size)) + places};
}

// The indices are positions in the result, as those of a MaxPool are in its input.
Results import_max_unpool(Call& call) {
  const Value x = call.input(0);
  const Sliding sliding = read_sliding(call, image_input(call), call.ints("kernel_shape"));
  Shape shape = x.shape();
  for (size_t i = 0; i < sliding.sizes.size(); ++i) {
    shape[2 + i] = (shape[2 + i] - 1) * sliding.strides[i] + sliding.sizes[i] - sliding.low[i] -
                   sliding.high[i];
  }
  if (call.has_input(2)) shape = call.input_dims(2);
  require_count("the output's shape", shape.size(), x.rank());
  require_same_shape(x.shape(), call.input(1).shape(), "the indices");
  const Value zeros = broadcast(zero_like(x), {element_count(shape)});
  return reshape(scatter(Op::Scatter, zeros, flatten_from(call.input(1), 0), flatten_from(x, 0), 0),
                 shape);
}

Results import_average_pool(Call& call) {
  const Value x = image_input(call);
  const Sliding padded = padded_sliding(call, x, call.ints("kernel_shape"));
  const Sliding sliding = with_ceil_mode(call, x, padded);
  const Value total = pool_image(call, Op::SumPool, x, sliding);
  return channels_first(total / window_counts(x, padded, sliding, call.flag("count_include_pad")));
}

template <typename Sum>
Value lp_norm(Call& call, Value x, const Sum& sum) {
  const auto p = static_cast<double>(call.count("p", 2));
  if (p == 2) return sqrt(sum(x * x));
  return pow(sum(pow(abs(x), scalar_like(x, p))), scalar_like(x, 1 / p));
}

Results import_lp_pool(Call& call) {
  const Value x = image_input(call);
  const Sliding sliding =
      with_ceil_mode(call, x, padded_sliding(call, x, call.ints("kernel_shape")));
  return channels_first(
      lp_norm(call, x, [&](Value y) { return pool_image(call, Op::SumPool, y, sliding); }));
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

constexpr Operator kPoolOperators[] = {
    {"AveragePool", import_average_pool},
    {"GlobalAveragePool", import_global_average_pool},
    {"GlobalLpPool", import_global_lp_pool},
    {"GlobalMaxPool", import_global_max_pool},
    {"LpPool", import_lp_pool},
    {"MaxPool", import_max_pool},
    {"MaxUnpool", import_max_unpool},
};

}  // namespace

std::span<const Operator> pool_operators() { return kPoolOperators; }

}  // namespace tenon::onnx
