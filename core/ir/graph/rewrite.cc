#include "tenon/ir/rewrite.h"

#include "tenon/abi/error.h"

namespace tenon {
namespace {

Graph copy_live_nodes(const Graph& graph, const RewriteRule& rule) {
  Graph result;
  std::vector<Value> values(graph.size());
  for (const Graph::Port& input : graph.inputs()) {
    values[input.node] = result.add_input(input.name, graph[input.node].type);
  }
  const std::vector<bool> live = graph.live();
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!live[id] || node.op == Op::Input) continue;
    std::vector<Value> operands;
    operands.reserve(node.operands.size());
    for (const NodeId operand : node.operands) operands.push_back(values[operand]);
    result.set_origin(node.origin);
    values[id] = rule(clone(result, node, operands), id);
    if (values[id].type() != node.type) {
      bug("rewriting {} '{}' changed its type from {} to {}", name_of(node.op), node.origin,
          to_string(node.type), to_string(values[id].type()));
    }
  }
  result.set_origin("");
  for (const Graph::Port& output : graph.outputs()) {
    result.add_output(output.name, values[output.node].id());
  }
  return result;
}

}  // namespace

Graph rewrite(const Graph& graph, const RewriteRule& rule) {
  return without_dead_nodes(copy_live_nodes(graph, rule));
}

Graph without_dead_nodes(const Graph& graph) {
  return copy_live_nodes(graph, [](Value copy, NodeId) { return copy; });
}

Value clone(Graph& graph, const Node& node, const std::vector<Value>& operands) {
  Node copy = node;
  copy.operands.clear();
  for (const Value& operand : operands) copy.operands.push_back(operand.id());
  return graph.add(std::move(copy));
}

}  // namespace tenon
