#include "tenon/passes/fold_scales.h"

#include <algorithm>
#include <cmath>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/passes/match.h"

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

// A Conv or MatMul plus a constant, with no other use of either.
struct Layer {
  Value product;
  std::optional<Value> bias;
};

std::optional<Layer> as_layer(Value value, const Uses& uses) {
  const auto is_product = [&](Value candidate) {
    return (candidate.op() == Op::Conv || candidate.op() == Op::MatMul) && uses.once(candidate);
  };
  if (is_product(value)) return Layer{value, {}};
  for (const auto& [product, bias] : operand_orders(value, Op::Add)) {
    if (uses.once(value) && is_product(product) && is_finite_constant(bias)) {
      return Layer{product, bias};
    }
  }
  return std::nullopt;
}

// The filters of a Conv and the columns of a MatMul are the last axis of both weights and result.
std::optional<Value> scale_weights(Value weights, Value scale, const Uses& uses) {
  const int64_t count = scale.node().tensor.size();
  if (weights.shape().back() != count && count != 1) return std::nullopt;
  if (scale.rank() > 0 && scale.shape().back() != count) return std::nullopt;
  std::optional<Value> factors = scale.graph().add_constant(scale.node().tensor.reshaped({count}));
  // Weights that this pass has scaled already.
  if (weights.op() == Op::Mul && weights.operand(1).op() == Op::Constant) {
    factors = fold(weights.operand(1) * *factors);
    weights = weights.operand(0);
  }
  if (!factors || weights.op() != Op::Constant) return std::nullopt;
  const Tensor& tensor = weights.node().tensor;
  if (!uses.once(weights) && tensor.size() > kSmallConstantElements) return std::nullopt;
  const double largest = largest_magnitude(tensor) * largest_magnitude(factors->node().tensor);
  if (!std::isfinite(std::get<double>(convert(largest, weights.dtype())))) return std::nullopt;
  return weights * *factors;
}

std::optional<Value> scale_layer(const Layer& layer, Value scale, const Uses& uses) {
  const std::optional<Value> weights = scale_weights(layer.product.operand(1), scale, uses);
  if (!weights) return std::nullopt;
  // The product keeps its own origin, by which pins and profiles know it.
  const Value product =
      clone(scale.graph(), layer.product.node(), {layer.product.operand(0), *weights});
  if (!layer.bias) return product;
  const std::optional<Value> bias = fold(*layer.bias * scale);
  return bias ? std::optional(product + *bias) : std::nullopt;
}

std::optional<Value> shift_layer(const Layer& layer, Value shift) {
  const std::optional<Value> bias = layer.bias ? fold(*layer.bias + shift) : shift;
  return bias ? std::optional(layer.product + *bias) : std::nullopt;
}

std::optional<Value> absorb(Op op, const Layer& layer, Value constant, const Uses& uses) {
  std::optional<Value> operand = constant;
  if (op == Op::Sub) operand = fold(-constant);
  if (op == Op::Div) operand = fold(scalar_like(constant, 1.0) / constant);
  if (!operand) return std::nullopt;
  return op == Op::Mul || op == Op::Div ? scale_layer(layer, *operand, uses)
                                        : shift_layer(layer, *operand);
}

// Sums are regrouped only behind a product, whose own sum is in any order. Elsewhere a model may
// count on each rounding, as in (x + 2^23) - 2^23.
std::optional<Value> fold_into_layer(Value value, const Uses& uses) {
  const Op op = value.op();
  const bool commutes = op == Op::Add || op == Op::Mul;
  if (!is_float(value.dtype()) || !(commutes || op == Op::Sub || op == Op::Div))
    return std::nullopt;
  // Scaled weights would be rounded again, and the small ones lost.
  if (is_short_float(value.dtype())) return std::nullopt;
  const size_t side = commutes && value.operand(0).op() == Op::Constant ? 1 : 0;
  const Value constant = value.operand(1 - side);
  const std::optional<Layer> layer = as_layer(value.operand(side), uses);
  if (!layer || layer->product.shape() != value.shape() || !is_finite_constant(constant)) {
    return std::nullopt;
  }
  return absorb(op, *layer, constant, uses);
}

}  // namespace

Graph fold_scales(const Graph& graph) { return rewrite_matches(graph, fold_into_layer); }

}  // namespace tenon
