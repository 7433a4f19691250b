#include <algorithm>
#include <cmath>

#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/passes/match.h"
#include "tenon/passes/passes.h"

namespace tenon {
namespace {

// How many scalings, reshapes and transposes a scale is looked for behind.
constexpr int kScaleDepth = 6;
// A factor further from 1 may be what keeps the product from overflowing or vanishing.
constexpr double kLargestMovedFactor = 1 << 16;

bool is_moderate(double factor) {
  return std::abs(factor) <= kLargestMovedFactor && std::abs(factor) >= 1 / kLargestMovedFactor;
}

// `value` without the constant factors that it alone uses, and their product.
Scaled without_scale(Value value, const Uses& uses, int depth = kScaleDepth) {
  if (depth == 0 || !uses.once(value)) return {value};
  if (const std::optional<Scaled> outer = as_scaled(value); outer && is_moderate(outer->factor)) {
    const Scaled inner = without_scale(outer->operand, uses, depth - 1);
    const double factor = inner.factor * outer->factor;
    return is_moderate(factor) ? Scaled{inner.operand, factor} : *outer;
  }
  if (value.op() != Op::Transpose && value.op() != Op::Reshape) return {value};
  const Scaled inner = without_scale(value.operand(0), uses, depth - 1);
  if (inner.operand == value.operand(0)) return {value};
  return {clone(value.graph(), value.node(), {inner.operand}), inner.factor};
}

std::optional<Value> attend(Value scores, std::optional<Value> mask, Value v, const Uses& uses) {
  // A mask may turn out to have a larger batch, which the product's operands then take on.
  const Shape& shape = scores.shape();
  const bool stretches =
      scores.op() == Op::Stretch && uses.once(scores) &&
      std::ranges::equal(std::span(scores.operand(0).shape()).last(2), std::span(shape).last(2));
  const auto in_batch = [&](Value x) {
    Shape wanted = x.shape();
    for (int64_t i = 3; stretches && i <= x.rank(); ++i) {
      if (wanted.end()[-i] != 1) wanted.end()[-i] = shape.end()[-i];
    }
    return stretch(x, wanted);
  };
  const auto [product, factor] = without_scale(stretches ? scores.operand(0) : scores, uses);
  if (product.op() != Op::MatMul || !uses.once(product)) return std::nullopt;
  const Scaled q = without_scale(product.operand(0), uses);
  const Scaled keys = without_scale(product.operand(1), uses);
  const double scale = factor * q.factor * keys.factor;
  const Tensor factors = Tensor::scalar(arithmetic_dtype(v.dtype()), scale);
  return attention(in_batch(q.operand), in_batch(transpose_matrix(keys.operand)), v,
                   v.graph().add_constant(factors), mask);
}

// softmax(q * keys * scale + mask) * v, where the weights have so many uses.
std::optional<Value> weigh(Value weights, int64_t count, Value v, const Uses& uses) {
  if (weights.op() != Op::Softmax || weights.node().integer("axis") != weights.rank() - 1 ||
      !uses.at_most(weights, count) || !uses.once(weights.operand(0))) {
    return std::nullopt;
  }
  const Value logits = weights.operand(0);
  for (const auto& [scores, mask] : operand_orders(logits, Op::Add)) {
    if (scores.shape() != logits.shape()) continue;
    if (const std::optional<Value> result = attend(scores, mask, v, uses)) return result;
  }
  return attend(logits, std::nullopt, v, uses);
}

// PyTorch's exports replace weights that are NaN by 0.
bool zeroes_nans(Value guarded) {
  if (guarded.op() != Op::Select) return false;
  const Value test = guarded.operand(0);
  const Value kept = guarded.operand(1);
  return test.op() == Op::Equal && test.operand(0) == kept && test.operand(1) == kept &&
         kept.shape() == guarded.shape() && is_uniformly(guarded.operand(2), 0);
}

std::optional<Value> match_attention(Value value, const Uses& uses) {
  if (value.op() != Op::MatMul) return std::nullopt;
  const Value weights = value.operand(0);
  const Value v = value.operand(1);
  if (!zeroes_nans(weights) || !uses.once(weights)) return weigh(weights, 1, v, uses);
  const std::optional<Value> result = weigh(weights.operand(1), 3, v, uses);
  if (!result) return std::nullopt;
  // A softmax's row is NaN as a whole. Zeros in its place give 0, but NaN for a column of values
  // that is not finite, which is also the only other cause of a NaN.
  const Value unweighted = reduce(Op::ReduceSum, v - v, {v.rank() - 2});
  return select(operation(Op::Equal, {*result, *result}), *result, unweighted);
}

}  // namespace

Graph recognize_attention(const Graph& graph) { return rewrite_matches(graph, match_attention); }

}  // namespace tenon
