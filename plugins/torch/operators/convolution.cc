// Convolutions, and an image's patches as columns.
#include "operators/operators.h"
#include "tenon/sdk/frontend/gradient.h"
#include "tenon/sdk/frontend/images.h"

namespace tenon::torch {
namespace {

Sliding convolution_sliding(Call& call, Value weights) {
  const size_t count = require_rank(weights, 3).rank() - 2;
  Sliding sliding{to_ints(dims_between(weights, 2, weights.rank())),
                  call.per_axis("stride", count, 1), call.per_axis("dilation", count, 1)};
  if (call.argument("padding").kind != Argument::Kind::Text) {
    sliding.low = sliding.high = to_dims(call.per_axis("padding", count, 0));
    return sliding;
  }
  for (size_t i = 0; i < count; ++i) {
    const Dim total = call.text("padding") == "same" ? extent(sliding, i) - 1 : 0;
    sliding.low.push_back(floor_div(total, 2));
    sliding.high.push_back(total - sliding.low.back());
  }
  return sliding;
}

// `result` is the shape with the channels first.
Value convolved(Call& call, Value x, Value weights, const Shape& result) {
  const Sliding sliding = convolution_sliding(call, weights);
  const int64_t count = weights.rank() - 2;
  const int64_t groups = call.integer("groups", 1);
  call.ignore({"output_padding", "benchmark", "deterministic", "cudnn_enabled", "allow_tf32"});
  const Value image = channels_last(with_batch(x, count));
  if (groups < 1) fail("it needs at least one group");
  if (!call.flag("transposed", call.mentions("transpose")))
    return conv(image, filters_last(weights), sliding, groups);
  require_count("the result's shape", std::min<size_t>(result.size(), count), count);
  return transposed_conv(image, weights, sliding, groups, {result.end() - count, result.end()});
}

Value convolution(Call& call) {
  const DType dtype = call.result_dtype();
  const Value y =
      convolved(call, call.operand(0, dtype), call.operand(1, dtype), call.result_shape());
  return channels_first(call.has("bias") ? y + call.operand("bias", dtype) : y);
}

Results convolution_gradients(Call& call) {
  const Value given = call.tensor(0);
  const Value gradient = channels_last(require_rank(given, 3));
  call.ignore({"bias_sizes", "output_mask"});
  const auto forward = [&](const std::vector<Value>& operands) {
    return convolved(call, operands[0], operands[1], given.shape());
  };
  Results results = pull_back({call.operand(1, given.dtype()), call.operand(2, given.dtype())},
                              forward, gradient);
  results.push_back(reduce(Op::ReduceSum, gradient, axes_from(0, gradient.rank() - 1)));
  return results;
}

Value to_columns(Call& call) {
  const Value taps =
      windows(channels_last(with_batch(call.tensor(0), 2)), read_sliding(call, 2), 0.0);
  return reshaped(transpose(taps, {0, 5, 3, 4, 1, 2}), call.result_shape());
}

Value from_columns(Value columns, Call& call) {
  const Sliding sliding = read_sliding(call, 2);
  const Shape sizes = call.sizes("output_size");
  require_count("output_size", sizes.size(), 2);
  Shape places;
  for (size_t i = 0; i < sizes.size(); ++i)
    places.push_back(
        floor_div(sizes[i] + sliding.low[i] * 2 - extent(sliding, i), sliding.strides[i]) + 1);
  return add_up_columns(with_batch(columns, 1), places, sliding, sizes);
}

}  // namespace

Value with_batch(Value x, int64_t count) {
  if (x.rank() == count + 1) return unsqueeze(x, {0});
  require_count("the image's shape", x.rank(), count + 2);
  return x;
}

Sliding read_sliding(Call& call, size_t count) {
  const Ints sizes = call.per_axis("kernel_size", count, 1);
  const Shape padding = to_dims(call.per_axis("padding", count, 0));
  return {sizes, call.integers("stride").empty() ? sizes : call.per_axis("stride", count, 1),
          call.per_axis("dilation", count, 1), padding, padding};
}

Operators convolution_operators() {
  return {
      {"convolution _convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d "
       "conv_transpose3d",
       convolution},
      {"convolution_backward", convolution_gradients},
      {"im2col", to_columns},
      {"col2im", from_columns},
  };
}

}  // namespace tenon::torch
