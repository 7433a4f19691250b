#include "tenon/ir/ops.h"
#include "tenon/passes/match.h"
#include "tenon/passes/passes.h"

namespace tenon {
namespace {

// e / sum(e), where e = exp(x - max(x)).
std::optional<Value> match_softmax(Value value, const Uses& uses) {
  const auto quotient = as_quotient(value);
  if (!quotient) return std::nullopt;
  const auto [exponential, sum] = *quotient;
  if (sum.op() != Op::ReduceSum || sum.operand(0) != exponential || !uses.once(sum) ||
      exponential.op() != Op::Exp || !uses.at_most(exponential, 2)) {
    return std::nullopt;
  }
  const Value shifted = exponential.operand(0);
  if (shifted.op() != Op::Sub) return std::nullopt;
  const Value x = shifted.operand(0);
  const Value maximum = shifted.operand(1);
  const Ints axes = sum.node().ints("axes");
  if (maximum.op() != Op::ReduceMax || maximum.operand(0) != x ||
      maximum.node().ints("axes") != axes || axes.size() != 1) {
    return std::nullopt;
  }
  return softmax(x, axes[0]);
}

}  // namespace

Graph recognize_softmax(const Graph& graph) { return rewrite_matches(graph, match_softmax); }

}  // namespace tenon
