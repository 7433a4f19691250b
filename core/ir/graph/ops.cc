#include "tenon/ir/ops.h"

#include <algorithm>

#include "tenon/abi/error.h"

namespace tenon {
namespace {

bool all_zero(const Shape& dims) {
  return std::ranges::all_of(dims, [](const Dim& dim) { return dim == 0; });
}

Attributes sliding_attributes(const Sliding& sliding) {
  return {{"strides", to_dims(sliding.strides)},
          {"dilations", to_dims(sliding.dilations)},
          {"low", sliding.low},
          {"high", sliding.high}};
}

// Spatial padding, with none for the batch and the channels.
Shape image_padding(Shape spatial) {
  spatial.insert(spatial.begin(), 0);
  spatial.emplace_back(0);
  return spatial;
}

}  // namespace

Value operation(Op op, const std::vector<Value>& operands, Attributes attributes,
                TensorType declared) {
  if (operands.empty()) fail("{} needs an operand", name_of(op));
  Node node{.op = op, .attributes = std::move(attributes), .type = std::move(declared)};
  for (const Value& operand : operands) {
    if (&operand.graph() != &operands[0].graph())
      bug("operands of {} from two graphs", name_of(op));
    node.operands.push_back(operand.id());
  }
  return operands[0].graph().add(std::move(node));
}

Value scalar_like(Value like, Scalar value) {
  return like.graph().add_constant(Tensor::scalar(like.dtype(), value));
}

Value dim_value(Graph& graph, const Dim& dim) {
  if (dim.is_constant()) return graph.add_constant(Tensor::scalar(DType::I64, dim.constant()));
  return graph.add({.op = Op::DimValue, .attributes = {{"value", {dim}}}});
}

Value iota(Graph& graph, TensorType type, int64_t axis) {
  return graph.add({.op = Op::Iota, .attributes = {{"axis", {axis}}}, .type = std::move(type)});
}

Value operator-(Value x) { return operation(Op::Neg, {x}); }
Value operator+(Value a, Value b) { return operation(Op::Add, {a, b}); }
Value operator-(Value a, Value b) { return operation(Op::Sub, {a, b}); }
Value operator*(Value a, Value b) { return operation(Op::Mul, {a, b}); }
Value operator/(Value a, Value b) { return operation(Op::Div, {a, b}); }
Value operator+(Value a, double b) { return a + scalar_like(a, b); }
Value operator*(Value a, double b) { return a * scalar_like(a, b); }

Value select(Value condition, Value if_true, Value if_false) {
  return operation(Op::Select, {condition, if_true, if_false});
}

Value cast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : operation(Op::Cast, {x}, {}, {.dtype = dtype});
}

Value widen(Value x) { return cast(x, arithmetic_dtype(x.dtype())); }

Value with_wide_arithmetic(Value value) {
  const OpClass op_class = class_of(value.op());
  const bool is_arithmetic = op_class == OpClass::Elementwise || op_class == OpClass::Reduction ||
                             op_class == OpClass::Search || op_class == OpClass::Composite;
  if (!is_arithmetic || takes_short_floats(value.op())) return value;
  Node node = value.node();
  for (NodeId& operand : node.operands) operand = widen({value.graph(), operand}).id();
  if (node.operands == value.node().operands) return value;
  return cast(value.graph().add(std::move(node)), value.dtype());
}

Value broadcast(Value x, const Shape& shape) {
  return x.shape() == shape ? x : operation(Op::Broadcast, {x}, {}, {.shape = shape});
}

Value stretch(Value x, const Shape& shape) {
  Shape own = x.shape();
  for (size_t i = 1; i <= std::min(own.size(), shape.size()); ++i) {
    if (own.end()[-i] != 1) own.end()[-i] = shape.end()[-i];
  }
  return broadcast(own == x.shape() ? x : operation(Op::Stretch, {x}, {}, {.shape = own}), shape);
}

Value reshape(Value x, const Shape& shape) {
  return x.shape() == shape ? x : operation(Op::Reshape, {x}, {}, {.shape = shape});
}

Value transpose(Value x, const Ints& permutation) {
  if (permutation == identity_permutation(x.rank())) return x;
  return operation(Op::Transpose, {x}, {{"permutation", to_dims(permutation)}});
}

Value transpose_matrix(Value x) {
  if (x.rank() < 2) fail("{} is not a matrix", to_string(x.type()));
  Ints permutation = identity_permutation(x.rank());
  std::swap(permutation.back(), second_last(permutation));
  return transpose(x, permutation);
}

Value slice(Value x, const Shape& starts, const Shape& sizes, const Ints& steps) {
  if (sizes == x.shape() && all_zero(starts) && steps == Ints(x.rank(), 1)) return x;
  return operation(Op::Slice, {x}, {{"starts", starts}, {"steps", to_dims(steps)}},
                   {.shape = sizes});
}

Value slice_axis(Value x, int64_t axis, const Dim& start, const Dim& size, int64_t step) {
  if (axis < 0 || axis >= x.rank()) fail("{} has no axis {}", to_string(x.type()), axis);
  Shape starts(x.rank());
  Shape sizes = x.shape();
  Ints steps(x.rank(), 1);
  starts[axis] = start;
  sizes[axis] = size;
  steps[axis] = step;
  return slice(x, starts, sizes, steps);
}

Value pad(Value x, Value fill, const Shape& low, const Shape& high, Ints interior) {
  if (interior.empty()) interior.resize(x.rank());
  const Shape between = to_dims(interior);
  if (all_zero(low) && all_zero(high) && all_zero(between)) return x;
  return operation(Op::Pad, {x, fill}, {{"low", low}, {"high", high}, {"interior", between}});
}

Value concat(const std::vector<Value>& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : operation(Op::Concat, parts, {{"axis", {axis}}});
}

Value gather(Value x, Value indices, int64_t axis) {
  return operation(Op::Gather, {x, indices}, {{"axis", {axis}}});
}

Value gather_elements(Value x, Value indices, int64_t axis) {
  return operation(Op::GatherElements, {x, indices}, {{"axis", {axis}}});
}

Value reduce(Op op, Value x, Ints axes) {
  std::ranges::sort(axes);
  return axes.empty() ? x : operation(op, {x}, {{"axes", to_dims(axes)}});
}

Value mean(Value x, const Ints& axes) {
  const Value sum = reduce(Op::ReduceSum, x, axes);
  return sum / cast(dim_value(x.graph(), element_count(permute(x.shape(), axes))), x.dtype());
}

Value matmul(Value a, Value b) { return operation(Op::MatMul, {a, b}); }

Sliding sliding_of(const Graph& graph, const Node& node) {
  Sliding sliding{
      {}, node.ints("strides"), node.ints("dilations"), node.dims("low"), node.dims("high")};
  sliding.sizes =
      node.op == Op::Conv
          ? to_ints(std::span(graph[node.operands[1]].type.shape).first(sliding.low.size()))
          : node.ints("sizes");
  return sliding;
}

Value pad_image(Value x, const Sliding& sliding, Scalar fill) {
  return pad(x, scalar_like(x, fill), image_padding(sliding.low), image_padding(sliding.high));
}

Value windows(Value x, const Sliding& sliding, Scalar fill) {
  return operation(Op::Window, {pad_image(x, sliding, fill)},
                   {{"sizes", to_dims(sliding.sizes)},
                    {"strides", to_dims(sliding.strides)},
                    {"dilations", to_dims(sliding.dilations)}});
}

Value conv(Value x, Value weights, const Sliding& sliding, int64_t groups) {
  Attributes attributes = sliding_attributes(sliding);
  attributes["groups"] = {groups};
  return operation(Op::Conv, {x, weights}, std::move(attributes));
}

Value pool(Op op, Value x, const Sliding& sliding) {
  Attributes attributes = sliding_attributes(sliding);
  attributes["sizes"] = to_dims(sliding.sizes);
  return operation(op, {x}, std::move(attributes));
}

Value softmax(Value x, int64_t axis) { return operation(Op::Softmax, {x}, {{"axis", {axis}}}); }

Value layer_norm(Value x, Value epsilon) { return operation(Op::LayerNorm, {x, widen(epsilon)}); }

Value gelu(Value x, bool approximate) {
  return operation(Op::Gelu, {x}, {{"approximate", {approximate ? 1 : 0}}});
}

Value attention(Value q, Value k, Value v, Value scale, std::optional<Value> mask) {
  std::vector<Value> operands{q, k, v, widen(scale)};
  if (mask) operands.push_back(*mask);
  return operation(Op::Attention, operands);
}

}  // namespace tenon
