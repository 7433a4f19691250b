#include <algorithm>
#include <cmath>
#include <limits>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/exactness.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/passes/match.h"
#include "tenon/passes/passes.h"

namespace tenon {
namespace {

bool is_finite_constant(Value value) {
  return value.op() == Op::Constant && std::isfinite(largest_magnitude(value.node().tensor));
}

// Evaluates an elementwise node of constants, unless the result is not finite or is larger than
// each of them.
std::optional<Value> fold(Value value) {
  std::vector<Tensor> operands;
  int64_t largest = 0;
  for (size_t i = 0; i < value.node().operands.size(); ++i) {
    operands.push_back(value.operand(i).node().tensor);
    largest = std::max(largest, operands.back().size());
  }
  if (element_count(value.shape()).constant() > largest) return std::nullopt;
  const Value result =
      value.graph().add_constant(evaluate_node(value.graph(), value.node(), operands));
  return is_finite_constant(result) ? std::optional(result) : std::nullopt;
}

// A Conv or MatMul by trained weights, plus a constant, with no other use of either.
struct Layer {
  Value product;
  Value weights;
  // By which this pass has scaled the weights already.
  std::optional<Value> factors;
  std::optional<Value> bias;
};

std::optional<Layer> as_product(Value value, const Uses& uses) {
  if ((value.op() != Op::Conv && value.op() != Op::MatMul) || !uses.once(value))
    return std::nullopt;
  Layer layer{value, value.operand(1)};
  if (layer.weights.op() == Op::Mul && layer.weights.operand(1).op() == Op::Constant &&
      layer.weights.operand(1).rank() == 1) {
    layer.factors = layer.weights.operand(1);
    layer.weights = layer.weights.operand(0);
  }
  if (layer.weights.op() != Op::Constant || layer.weights.shape() != value.operand(1).shape() ||
      has_designed_filter(layer.weights.node().tensor)) {
    return std::nullopt;
  }
  return layer;
}

std::optional<Layer> as_layer(Value value, const Uses& uses) {
  for (const auto& [product, bias] : operand_orders(value, Op::Add)) {
    if (!uses.once(value) || !is_finite_constant(bias)) continue;
    std::optional<Layer> layer = as_product(product, uses);
    if (layer) layer->bias = bias;
    return layer;
  }
  return as_product(value, uses);
}

// A single number stands for all.
double magnitude_at(const Tensor& numbers, int64_t position) {
  return std::abs(std::get<double>(numbers.at(position % numbers.size())));
}

// Whether no filter overflows, and none loses bits by shrinking to subnormal numbers.
bool stays_in_range(const Tensor& weights, const Tensor& factors) {
  const std::vector<double> largest = largest_of_each_filter(weights);
  for (int64_t i = 0; i < std::ssize(largest); ++i) {
    const double factor = magnitude_at(factors, i);
    const double scaled = largest[i] * factor;
    const bool vanishes =
        factor < 1 && largest[i] > 0 && scaled < std::numeric_limits<float>::min();
    if (vanishes || !std::isfinite(std::get<double>(convert(scaled, weights.dtype()))))
      return false;
  }
  return true;
}

// `op` is Mul or Div.
std::optional<Value> scale_layer(const Layer& layer, Op op, Value scale, const Uses& uses) {
  const Tensor& weights = layer.weights.node().tensor;
  const int64_t count = scale.node().tensor.size();
  if (weights.shape().back() != count && count != 1) return std::nullopt;
  if (scale.rank() > 0 && scale.shape().back() != count) return std::nullopt;
  if (!uses.once(layer.weights) && weights.size() > kSmallConstantElements) return std::nullopt;
  const Value row = scale.graph().add_constant(scale.node().tensor.reshaped({count}));
  const std::optional<Value> factors =
      fold(operation(op, {layer.factors.value_or(scalar_like(scale, 1.0)), row}));
  if (!factors || !stays_in_range(weights, factors->node().tensor)) return std::nullopt;
  // The product keeps its own origin, by which pins and profiles know it.
  const Value product = clone(scale.graph(), layer.product.node(),
                              {layer.product.operand(0), layer.weights * *factors});
  if (!layer.bias) return product;
  const std::optional<Value> bias = fold(operation(op, {*layer.bias, scale}));
  return bias ? std::optional(product + *bias) : std::nullopt;
}

// Whether adding `before` rounds the layer's sum far more coarsely than adding `after` does, as in
// (x + 2^23) - 2^23. A weight stands for the size of the sum.
bool rounds_more_coarsely(const Layer& layer, Value before, Value after) {
  constexpr double kMostCancellation = 256;
  const std::vector<double> weights = largest_of_each_filter(layer.weights.node().tensor);
  const Tensor factors =
      layer.factors ? layer.factors->node().tensor : Tensor::scalar(DType::F64, 1.0);
  double weight = 0;
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    weight = std::max(weight, weights[i] * magnitude_at(factors, i));
  }
  const Node stretch = operation(Op::Broadcast, {before}, {}, {.shape = after.shape()}).node();
  const Tensor biases = evaluate_node(before.graph(), stretch, {before.node().tensor});
  for (int64_t i = 0; i < biases.size(); ++i) {
    const double sum = weight + magnitude_at(after.node().tensor, i);
    if (magnitude_at(biases, i) > kMostCancellation * sum) return true;
  }
  return false;
}

std::optional<Value> shift_layer(const Layer& layer, Value shift) {
  if (!layer.bias) return layer.product + shift;
  const std::optional<Value> bias = fold(*layer.bias + shift);
  if (!bias || rounds_more_coarsely(layer, *layer.bias, *bias)) return std::nullopt;
  return layer.product + *bias;
}

std::optional<Value> fold_into_layer(Value value, const Uses& uses) {
  const Op op = value.op();
  const bool commutes = op == Op::Add || op == Op::Mul;
  if (!is_float(value.dtype()) || !(commutes || op == Op::Sub || op == Op::Div))
    return std::nullopt;
  // Scaled weights would be rounded again, and the small ones lost.
  if (is_short_float(value.dtype())) return std::nullopt;
  const size_t side = commutes && value.operand(0).op() == Op::Constant ? 1 : 0;
  const Value constant = value.operand(1 - side);
  if (!is_finite_constant(constant)) return std::nullopt;
  const std::optional<Layer> layer = as_layer(value.operand(side), uses);
  if (!layer || layer->product.shape() != value.shape()) return std::nullopt;
  if (op == Op::Mul || op == Op::Div) return scale_layer(*layer, op, constant, uses);
  return shift_layer(*layer, op == Op::Sub ? *fold(-constant) : constant);
}

}  // namespace

Graph fold_scales(const Graph& graph) {
  return rewrite_matches(graph, fold_into_layer, reaches_a_step(graph));
}

}  // namespace tenon
