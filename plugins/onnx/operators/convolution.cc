// Convolutions.
#include "operators/sliding.h"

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
  const Value y = conv(x, filters_last(weights), sliding, call.count("group", 1));
  return channels_first(add_bias(call, require_windows(call, y, x)));
}

Results import_conv_transpose(Call& call) {
  const Value x = image_input(call);
  const Value weights = call.input(1);
  Sliding sliding = read_sliding(call, x, to_ints(dims_between(weights, 2, weights.rank())));
  const size_t count = sliding.sizes.size();

  const std::string mode = auto_pad(call);
  const Ints output_padding = per_axis(call, "output_padding", count, 0);
  Ints output_shape = call.ints("output_shape", Ints());
  if (output_shape.size() == count + 2)
    output_shape.erase(output_shape.begin(), output_shape.begin() + 2);
  if (!output_shape.empty()) require_count("'output_shape'", output_shape.size(), count);
  Shape sizes;
  for (size_t i = 0; i < count; ++i) {
    const Dim& from = x.shape()[i + 1];
    const Dim natural = (from - 1) * sliding.strides[i] + extent(sliding, i) + output_padding[i];
    Dim size = natural - sliding.low[i] - sliding.high[i];
    if (!output_shape.empty() || mode.starts_with("SAME")) {
      size = output_shape.empty() ? min(from * sliding.strides[i], natural) : output_shape[i];
      split_padding(sliding, i, max(natural - size, 0), mode == "SAME_UPPER");
    }
    sizes.push_back(size);
  }
  return channels_first(
      add_bias(call, transposed_conv(x, weights, sliding, call.count("group", 1), sizes)));
}

Results import_col2im(Call& call) {
  const Value blocks = call.input(0);
  require_count("the input's shape", blocks.rank(), 3);
  const Shape size = call.input_dims(1);
  const Value image = broadcast(zero_like(blocks), Shape{1} + size + Shape{1});
  const Sliding sliding = read_sliding(call, require_rank(image, 3), call.input_ints(2));
  const Shape places = dims_between(windows(image, sliding, 0.0), 1, image.rank() - 1);
  const Dim taps = element_count(to_dims(sliding.sizes));
  require_same_shape({floor_div(blocks.shape()[1], taps) * taps, element_count(places)},
                     dims_between(blocks, 1, 3),
                     fmt::format("blocks of {} pixels", to_string(taps)));
  return add_up_columns(blocks, places, sliding, size);
}

constexpr Operator kConvolutionOperators[] = {
    {"Col2Im", import_col2im},
    {"Conv", import_conv},
    {"ConvTranspose", import_conv_transpose},
};

}  // namespace

std::span<const Operator> convolution_operators() { return kConvolutionOperators; }

}  // namespace tenon::onnx
