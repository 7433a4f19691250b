#include "tenon/verify/rounding_ties.h"

#include <algorithm>

#include "tenon/ir/control.h"
#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"

namespace tenon::driver {
namespace {

// In steps of the rounding. A value may come from terms of some steps however small it is, and no
// tolerance makes a tie of what is far from one.
constexpr double kLeastScale = 16;
constexpr double kWidestTie = 0.125;

// The results for operands a little lower, and a little higher.
std::vector<Tensor> nudged_results(Op op, const std::vector<Tensor>& operands, double share) {
  Graph graph;
  std::vector<Value> values;
  for (const Tensor& operand : operands) values.push_back(graph.add_constant(operand));
  const Value x = cast(values[0], DType::F64);
  const Value step = op == Op::Quantize ? cast(values[1], DType::F64) : scalar_like(x, 1.0);
  const Value scale = operation(Op::Max, {operation(Op::Abs, {x}), step * kLeastScale});
  const Value nudge = operation(Op::Min, {scale * share, step * kWidestTie});
  for (const Value moved : {x - nudge, x + nudge}) {
    values[0] = cast(moved, operands[0].dtype());
    graph.add_output(std::to_string(graph.outputs().size()), operation(op, values).id());
  }
  return evaluate(graph, {});
}

}  // namespace

std::vector<NodeId> rounding_nodes(const Graph& graph) {
  const std::vector<NodeId> ends = scope_ends(graph);
  const std::vector<bool> live = graph.live();
  std::vector<bool> varies(graph.size());
  std::vector<NodeId> nodes;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    varies[id] = node.op == Op::Input ||
                 std::ranges::any_of(node.operands, [&](NodeId each) { return varies[each]; });
    if ((node.op == Op::Quantize || node.op == Op::Round) && varies[id] && live[id] &&
        ends[id] == graph.size() && is_float(graph[node.operands[0]].type.dtype)) {
      nodes.push_back(id);
    }
  }
  return nodes;
}

int64_t follow_ties(Op op, const std::vector<Tensor>& operands, const Tensor& observed,
                    const Tolerance& tolerance, Tensor& result) {
  if (observed.shape() != result.shape() || observed == result) return 0;
  const std::vector<Tensor> nudged =
      nudged_results(op, operands, tolerance.share(operands[0].dtype()));
  std::vector<Scalar> elements(result.size());
  int64_t ties = 0;
  for (int64_t i = 0; i < result.size(); ++i) {
    const Scalar seen = observed.at(i);
    const bool is_tie =
        seen != result.at(i) && (seen == nudged[0].at(i) || seen == nudged[1].at(i));
    elements[i] = is_tie ? seen : result.at(i);
    if (is_tie) ++ties;
  }
  result = Tensor::of(result.dtype(), result.shape(), elements);
  return ties;
}

}  // namespace tenon::driver
