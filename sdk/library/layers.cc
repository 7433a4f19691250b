#include "tenon/sdk/library/layers.h"

#include <algorithm>
#include <cmath>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/exactness.h"
#include "tenon/ir/ops.h"
#include "tenon/sdk/library/calls.h"

namespace tenon::sdk {
namespace {

std::vector<Value> with_operands(Value node) {
  std::vector<Value> values{node};
  for (size_t i = 0; i < node.node().operands.size(); ++i) values.push_back(node.operand(i));
  return values;
}

// Gives what slides along one axis a first axis with the value `outer`.
template <typename Size>
std::vector<Size> along_two_axes(std::vector<Size> values, int64_t outer, int64_t position = 0) {
  if (std::ssize(values) == 1 + (2 * position)) values.insert(values.begin() + position, outer);
  return values;
}

Shape image_shape(Value image) { return along_two_axes(image.shape(), 1, 1); }

Tensor permuted(const Tensor& tensor, const Ints& order) {
  Graph graph;
  const Value result = transpose(graph.add_constant(tensor), order);
  return result.op() == Op::Constant ? tensor : evaluate_node(graph, result.node(), {tensor});
}

Objection slides_along_two_axes(Value node, const Match&) {
  if (node.rank() > 4) return "it slides windows along at most two axes";
  return std::nullopt;
}

Objection has_a_number_for_each_channel(Value bias, const Match& match) {
  const Value product = match["product"];
  const Dim size = element_count(bias.shape());
  if (bias.rank() <= product.rank() &&
      (size == 1 || (size == product.shape().back() && size == bias.shape().back()))) {
    return std::nullopt;
  }
  return "it takes only a bias with one number for each channel";
}

Pattern biased(const Pattern& product, const Pattern& bias) {
  return product.named("product").maybe(Op::Add, {bias.where(has_a_number_for_each_channel)});
}

Objection is_a_bound(Value bound, const Match& match) {
  const auto number = [&](const char* name, double otherwise) {
    return match.has(name) ? match.number(name) : otherwise;
  };
  const double infinity = std::numeric_limits<double>::infinity();
  if (bound.rank() <= match["product"].rank() &&
      number("low", -infinity) <= number("high", infinity))
    return std::nullopt;
  return "it takes only bounds that are in order";
}

void add_window(const Window& window, CallRequest& call) {
  call.set("sizes", window.sizes);
  call.set("strides", window.strides);
  call.set("dilations", window.dilations);
  call.set("before", window.before);
  call.set("after", window.after);
}

// A pool, or a reduction over the whole of each image, as windows over [N, H, W, C].
struct Pool {
  Shape from;
  Shape to;
  Window window;
};

Pool pool_of(const Match& match) {
  const Value node = match["pool"];
  if (class_of(node.op()) == OpClass::Composite) {
    return {image_shape(node.operand(0)), image_shape(node), window_of(node)};
  }
  Shape from = node.operand(0).shape();
  // Each channel of a channels-first image is an image of its own.
  if (node.node().ints("axes") == Ints{2, 3}) from = {from[0] * from[1], from[2], from[3], 1};
  return {from, {from[0], 1, 1, from[3]}, {{from[1], from[2]}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}};
}

Objection is_plain_pool(Value node, const Match&) {
  const Window window = window_of(node);
  if (window.dilations != Ints{1, 1}) return "it has no dilated pool";
  for (size_t axis = 0; axis < 2; ++axis) {
    const Dim padding = max(window.before.dims()[axis], window.after.dims()[axis]);
    if (!provably_less(padding, window.sizes[axis])) {
      return "it has no pool with a window that lies wholly in the padding";
    }
  }
  return std::nullopt;
}

Objection reduces_images(Value node, const Match&) {
  const Ints axes = node.node().ints("axes");
  if (node.rank() == 4 && (axes == Ints{1, 2} || axes == Ints{2, 3})) return std::nullopt;
  return "it reduces only over the two axes of an image";
}

// Whether a sum pool's divisor counts the padding. Nothing if it makes no average at all.
std::optional<bool> counts_padding(const Match& match) {
  const auto [from, to, window] = pool_of(match);
  if (!is_constant(window.sizes.dims())) return std::nullopt;
  const auto taps = static_cast<double>(window.sizes[0] * window.sizes[1]);
  if (match.has("factor")) {
    return match.number("factor") == 1 / taps ? std::optional(true) : std::nullopt;
  }
  const Tensor divisor = match.tensor("divisor");
  if (divisor.size() == 1 && match.number("divisor") == taps) return true;
  const Shape sides{from[1], from[2], to[1], to[2]};
  if (!is_constant(sides) || !is_constant(window.before.dims())) return std::nullopt;
  const int64_t rows = to[1].constant();
  const int64_t columns = to[2].constant();
  if (divisor.size() != 1 && along_two_axes(divisor.shape(), 1, 1) != Ints{1, rows, columns, 1}) {
    return std::nullopt;
  }
  const auto inside = [&, &window = window](size_t axis, int64_t position) {
    const int64_t start = (position * window.strides[axis]) - window.before[axis];
    return std::min(start + window.sizes[axis], sides[axis].constant()) -
           std::max<int64_t>(start, 0);
  };
  for (int64_t pixel = 0; pixel < rows * columns; ++pixel) {
    const auto count = static_cast<double>(inside(0, pixel / columns) * inside(1, pixel % columns));
    if (divisor.at(pixel % divisor.size()) != Scalar(count)) return std::nullopt;
  }
  return false;
}

Objection is_an_average(Value quotient, const Match& match) {
  if (quotient.shape() != match["pool"].shape() || !counts_padding(match)) {
    return "it divides a pool only by the size of its window, with all of the padding or none";
  }
  if (quotient.op() == Op::Div && reaches_a_step(quotient.graph())[quotient.id()]) {
    return "it may multiply by a rounded reciprocal, and the average is then compared or rounded";
  }
  return std::nullopt;
}

// Whether the result is empty whenever one of the dims of `size` is 0.
bool empties(const Dim& size, Value result) {
  return std::ranges::all_of(size.symbols(), [&](const Symbol& symbol) {
    return size.substitute(symbol, 0).bounds().min > 0 ||
           element_count(result.shape()).substitute(symbol, 0) == 0 ||
           std::ranges::count(result.shape(), size) != 0;
  });
}

}  // namespace

Objection has_bounded_sizes(Value node, const Match&) {
  for (const Value value : with_operands(node)) {
    auto most_bytes = static_cast<double>(size_of(value.dtype()));
    for (const Dim& size : value.shape()) {
      if (size == 0) return "it takes no empty tensor";
      // A call whose result is empty is skipped, and each run checks the limit below.
      if (size.is_open() && empties(size, node)) continue;
      if (size.is_open() || size.bounds().min < 1) {
        return fmt::format("it takes no empty tensor, and the size {} may be 0", to_string(size));
      }
      most_bytes *= static_cast<double>(size.bounds().max);
    }
    if (most_bytes > kLargestLibraryTensor) return "it takes no tensor of 2 GiB or more";
  }
  return std::nullopt;
}

Objection has_fixed_sizes(Value node, const Match& so_far) {
  const auto has_open_shape = [](Value value) { return !is_constant(value.shape()); };
  const auto is_open = [](const auto& attribute) { return !is_constant(attribute.second); };
  if (std::ranges::any_of(with_operands(node), has_open_shape) ||
      std::ranges::any_of(node.node().attributes, is_open)) {
    return "it needs fixed sizes; give each dim one with --dim";
  }
  return has_bounded_sizes(node, so_far);
}

Objection is_float32(Value node, const Match& so_far) {
  for (const Value value : with_operands(node)) {
    if (value.op() == Op::Dequantize) return "it does not take this operation in a quantised form";
    if (value.dtype() == DType::F32) continue;
    return fmt::format("it does not take {} here", info(value.dtype()).numpy_name);
  }
  return has_bounded_sizes(node, so_far);
}

Objection is_fixed_float32(Value node, const Match& so_far) {
  if (Objection objection = is_float32(node, so_far)) return objection;
  return has_fixed_sizes(node, so_far);
}

Pattern convolution(const LayerParts& parts, const Condition& condition) {
  const Pattern conv =
      is(Op::Conv, {parts.x, parts.weights}).where(parts.condition).where(slides_along_two_axes);
  return biased(condition ? conv.where(condition) : conv, parts.bias);
}

Pattern dense(const LayerParts& parts) {
  const auto has_one_matrix = [](Value product, const Match&) -> Objection {
    const Shape& weights = product.operand(1).shape();
    if (element_count(std::span(weights).first(weights.size() - 2)) == 1) return std::nullopt;
    return "it takes only a single matrix as the weights";
  };
  return biased(
      is(Op::MatMul, {parts.x, parts.weights}).where(parts.condition).where(has_one_matrix),
      parts.bias);
}

Pattern clamped(const Pattern& layer) {
  return layer.maybe(Op::Max, {number("low").where(is_a_bound)})
      .maybe(Op::Min, {number("high").where(is_a_bound)});
}

Pattern pooling(const Condition& condition) {
  const auto over = [&](Op windows, Op images) {
    const auto of_x = [&](Op op) { return is(op, {any("x")}).where(condition); };
    return (of_x(windows).where(slides_along_two_axes).where(is_plain_pool) |
            of_x(images).where(reduces_images))
        .named("pool");
  };
  const Pattern sum = over(Op::SumPool, Op::ReduceSum);
  // A division by a power of two has become a multiplication.
  const Pattern average =
      sum.then(Op::Div, {constant("divisor")}) | sum.then(Op::Mul, {number("factor")});
  return over(Op::MaxPool, Op::ReduceMax) | average.where(is_an_average);
}

Window window_of(Value node) {
  const Sliding sliding = sliding_of(node.graph(), node.node());
  const Ints sizes = along_two_axes(sliding.sizes, 1);
  const Ints strides = along_two_axes(sliding.strides, 1);
  const Ints dilations = along_two_axes(sliding.dilations, 1);
  const Shape before = along_two_axes(sliding.low, 0);
  Shape after = along_two_axes(sliding.high, 0);
  const Shape from = image_shape(node.operand(0));
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t span = ((sizes[axis] - 1) * dilations[axis]) + 1;
    const Dim unread = mod(before[axis] + from[axis + 1] + after[axis] - span, strides[axis]);
    after[axis] = max(after[axis] - unread, 0);
  }
  return {sizes, strides, dilations, before, after};
}

void add_bias_and_bounds(const Match& match, CallRequest& call) {
  if (match.has("bias")) {
    const Tensor bias = match.tensor("bias");
    const Ints shape{match["product"].shape().back().constant()};
    call.operands.push_back(
        {"bias", bias.size() == shape[0]
                     ? bias.reshaped(shape)
                     : Tensor::of(bias.dtype(), shape, std::vector(shape[0], bias.at(0)))});
  }
  for (const char* bound : {"low", "high"}) {
    if (match.has(bound)) call.attributes[bound] = {match.number(bound)};
  }
}

CallRequest convolution_call(const Match& match, const Ints& weight_order, Layout layout) {
  const Value conv = match["product"];
  const Tensor weights = match.tensor("weights");
  Ints weight_shape = weights.shape();
  if (weight_shape.size() == 3) weight_shape.insert(weight_shape.begin(), 1);
  CallRequest call{"convolution",
                   {{"x", match["x"], image_shape(match["x"]), layout},
                    {"weights", permuted(weights.reshaped(weight_shape), weight_order)}},
                   image_shape(conv),
                   layout};
  add_window(window_of(conv), call);
  call.set("groups", {conv.node().integer("groups")});
  add_bias_and_bounds(match, call);
  return call;
}

CallRequest dense_call(const Match& match, const Ints& weight_order) {
  const Tensor weights = match.tensor("weights");
  const int64_t in = second_last(weights.shape());
  const int64_t out = weights.shape().back();
  const Shape& x = match["x"].shape();
  const Dim rows = element_count(std::span(x).first(x.size() - 1));
  CallRequest call{"dense",
                   {{"x", match["x"], {rows, in}},
                    {"weights", permuted(weights.reshaped({in, out}), weight_order)}},
                   {rows, out}};
  add_bias_and_bounds(match, call);
  return call;
}

CallRequest pooling_call(const Match& match, Layout layout) {
  const Pool pool = pool_of(match);
  const bool is_max = combiner_of(match["pool"].op()) == Op::Max;
  CallRequest call{is_max ? "max_pool" : "average_pool",
                   {{"x", match["x"], pool.from, layout}},
                   pool.to,
                   layout};
  add_window(pool.window, call);
  if (!is_max) call.attributes["counts_padding"] = {counts_padding(match) == true ? 1.0 : 0.0};
  return call;
}

}  // namespace tenon::sdk
