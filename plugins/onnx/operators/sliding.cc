#include "operators/sliding.h"

namespace tenon::onnx {

Value image_input(Call& call) { return channels_last(require_rank(call.input(0), 3)); }

Ints per_axis(Call& call, std::string_view name, size_t count, int64_t least) {
  Ints values = call.ints(name, Ints());
  if (values.empty()) values.assign(count, least);
  require_count(fmt::format("'{}'", name), values.size(), count);
  for (const int64_t value : values) checked_count(name, value, least);
  return values;
}

std::string auto_pad(Call& call) {
  // Some exporters write an empty string for the default.
  if (call.has("auto_pad") && call.text("auto_pad").empty()) return "NOTSET";
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Sliding read_sliding(Call& call, Value image, const Ints& sizes) {
  const size_t count = image.rank() - 2;
  require_count("the kernel's shape", sizes.size(), count);
  if (call.ints("kernel_shape", sizes) != sizes) fail("'kernel_shape' does not match the weights");
  for (const int64_t size : sizes) checked_count("kernel_shape", size);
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

Value require_windows(Call& call, Value result, Value image) {
  for (int64_t axis = 1; axis + 1 < image.rank(); ++axis) {
    if (result.shape()[axis] == 0) {
      fail("the window is larger than its input, of size {}; give the model a larger input",
           to_string(dims_between(image, 1, image.rank() - 1)));
    }
    // An empty image under padding alone stays empty.
    if (!provably_at_most(image.shape()[axis], result.shape()[axis])) {
      call.sizes().require(result.shape()[axis] + 1 - min(image.shape()[axis], 1),
                           "the window is larger than its input");
    }
  }
  return result;
}

}  // namespace tenon::onnx
