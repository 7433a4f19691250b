#include "tenon/ir/ops.h"
#include "tenon/passes/match.h"
#include "tenon/passes/passes.h"

namespace tenon {
namespace {

// The x of sum(x) / n along the last axis, where n is the size of that axis.
std::optional<Value> averaged_operand(Value value) {
  const std::optional<Scaled> scaled = as_scaled(value);
  if (!scaled && value.op() != Op::Div) return std::nullopt;
  const Value sum = scaled ? scaled->operand : value.operand(0);
  if (sum.op() != Op::ReduceSum || sum.node().ints("axes") != Ints{sum.rank() - 1}) {
    return std::nullopt;
  }
  const Value x = sum.operand(0);
  const Dim& count = x.shape().back();
  if (scaled) {
    const bool divides_by_count =
        count.is_constant() &&
        rounds_from(scaled->factor * static_cast<double>(count.constant()), 1, x.dtype());
    return divides_by_count ? std::optional(x) : std::nullopt;
  }
  const Value divisor = value.operand(1);
  const bool divides_by_dim = divisor.op() == Op::Cast && divisor.operand(0).op() == Op::DimValue &&
                              divisor.operand(0).node().dims("value") == Shape{count};
  return divides_by_dim ? std::optional(x) : std::nullopt;
}

// c / sqrt(mean(c * c) + epsilon), where c = x - mean(x).
std::optional<Value> match_layer_norm(Value value, const Uses& uses) {
  const auto quotient = as_quotient(value);
  if (!quotient) return std::nullopt;
  const auto [centred, deviation] = *quotient;
  if (centred.op() != Op::Sub || !uses.at_most(centred, 3) || deviation.op() != Op::Sqrt ||
      !uses.once(deviation)) {
    return std::nullopt;
  }
  const Value x = centred.operand(0);
  if (averaged_operand(centred.operand(1)) != x || x.type() != value.type()) return std::nullopt;
  for (const auto& [variance, addend] : operand_orders(deviation.operand(0), Op::Add)) {
    const std::optional<double> epsilon = uniform_float(addend.node());
    const std::optional<Value> square = averaged_operand(variance);
    if (epsilon && square && uses.once(variance) && square->op() == Op::Mul &&
        square->operand(0) == centred && square->operand(1) == centred) {
      return layer_norm(x, scalar_like(x, *epsilon));
    }
  }
  return std::nullopt;
}

}  // namespace

Graph recognize_layer_norm(const Graph& graph) { return rewrite_matches(graph, match_layer_norm); }

}  // namespace tenon
