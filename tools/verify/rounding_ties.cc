#include "tenon/verify/rounding_ties.h"

#include <algorithm>
#include <cmath>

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
std::vector<Tensor> nudged_results(const Node& node, const std::vector<Tensor>& operands,
                                   double share) {
  Graph graph;
  std::vector<Value> values;
  for (const Tensor& operand : operands) values.push_back(graph.add_constant(operand));
  const Value x = cast(values[0], DType::F64);
  const Value step = node.op == Op::Quantize ? cast(values[1], DType::F64) : scalar_like(x, 1.0);
  const Value scale = operation(Op::Max, {operation(Op::Abs, {x}), step * kLeastScale});
  const Value nudge = operation(Op::Min, {scale * share, step * kWidestTie});
  for (const Value moved : {x - nudge, x + nudge}) {
    values[0] = cast(moved, operands[0].dtype());
    graph.add_output(std::to_string(graph.outputs().size()),
                     operation(node.op, values, {}, {.dtype = node.type.dtype}).id());
  }
  return evaluate(graph, {});
}

bool truncates(const Node& node) {
  return node.op == Op::Floor || node.op == Op::Ceil ||
         (node.op == Op::Cast && is_integer(node.type.dtype));
}

bool is_whole(Scalar value) {
  return std::floor(std::get<double>(value)) == std::get<double>(value);
}

// Chance gives few whole numbers. Many mean that the model computes them exactly, as in 41 / 41.
bool has_many_whole_numbers(const Tensor& tensor) {
  constexpr int64_t kOneIn = 100;
  int64_t count = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (is_whole(tensor.at(i)) && tensor.at(i) != Scalar(0.0)) ++count;
  }
  return count * kOneIn > tensor.size();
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
    if ((node.op == Op::Quantize || node.op == Op::Round || truncates(node)) && varies[id] &&
        live[id] && ends[id] == graph.size() && is_float(graph[node.operands[0]].type.dtype)) {
      nodes.push_back(id);
    }
  }
  return nodes;
}

std::set<const Node*> hidden_roundings(const Graph& graph) {
  const std::vector<NodeId> ends = scope_ends(graph);
  const std::vector<std::vector<NodeId>> users = graph.users();
  const auto dequantizes = [&](NodeId user) { return graph[user].op == Op::Dequantize; };
  std::set<const Node*> nodes;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::Quantize && ends[id] != graph.size() &&
        std::ranges::all_of(users[id], dequantizes)) {
      nodes.insert(&graph[id]);
    }
  }
  return nodes;
}

int64_t follow_ties(const Node& node, const std::vector<Tensor>& operands, const Tensor& observed,
                    const Tolerance& tolerance, Tensor& result) {
  if (observed.shape() != result.shape() || observed == result) return 0;
  const std::vector<Tensor> nudged =
      nudged_results(node, operands, tolerance.share(operands[0].dtype()));
  const bool is_exact = truncates(node) && has_many_whole_numbers(operands[0]);
  std::vector<Scalar> elements(result.size());
  int64_t ties = 0;
  for (int64_t i = 0; i < result.size(); ++i) {
    const Scalar seen = observed.at(i);
    const bool is_tie = seen != result.at(i) &&
                        (seen == nudged[0].at(i) || seen == nudged[1].at(i)) &&
                        !(is_exact && is_whole(operands[0].at(i)));
    elements[i] = is_tie ? seen : result.at(i);
    if (is_tie) ++ties;
  }
  result = Tensor::of(result.dtype(), result.shape(), elements);
  return ties;
}

}  // namespace tenon::driver
