#include "tenon/sdk/wide_arithmetic.h"

#include <algorithm>
#include <optional>

#include "tenon/ir/exactness.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"

namespace tenon {
namespace {

bool is_fused_arithmetic(const Graph& graph, const Node& node) {
  return class_of(node.op) == OpClass::Elementwise && passes_on_float32(graph, node);
}

bool reads_each_element_once(const Node& node) {
  return (class_of(node.op) == OpClass::Reduction && node.op != Op::MatMul) ||
         node.op == Op::Softmax || node.op == Op::LayerNorm;
}

// For each node, whether its users take its value before it is rounded. They all do, or none, so
// that a value never differs from itself.
std::vector<bool> find_unrounded(const Graph& graph) {
  const std::vector<std::vector<NodeId>> users = graph.users();
  std::vector<bool> unrounded(graph.size());
  // The product, pool or reduction in whose epilogue a node is computed.
  std::vector<std::optional<NodeId>> anchors(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const OpClass op_class = class_of(node.op);
    if (is_fused_arithmetic(graph, node) || node.op == Op::Gelu) {
      // Of two anchors, the earlier one's result is stored.
      for (const NodeId operand : node.operands) {
        if (unrounded[operand]) anchors[id] = std::max(anchors[id], anchors[operand]);
      }
      for (const NodeId operand : node.operands) {
        if (anchors[operand] && anchors[operand] != anchors[id]) unrounded[operand] = false;
      }
    } else if (op_class == OpClass::Reduction ||
               (op_class == OpClass::Composite && !takes_short_floats(node.op))) {
      anchors[id] = id;
    } else {
      continue;
    }
    const auto fuses = [&](NodeId user) {
      if (anchors[id] && user != users[id].front()) return false;
      if (reads_each_element_once(graph[user])) return !anchors[id];
      return is_fused_arithmetic(graph, graph[user]) || graph[user].op == Op::Gelu;
    };
    unrounded[id] = is_short_float(node.type.dtype) && !graph.is_output(id) &&
                    std::ranges::all_of(users[id], fuses);
  }
  return unrounded;
}

}  // namespace

bool passes_on_float32(const Graph& graph, const Node& node) {
  if (!is_short_float(node.type.dtype)) return false;
  switch (node.op) {
    case Op::Broadcast:
    case Op::Stretch:
    case Op::Reshape:
    case Op::Transpose:
    case Op::Slice:
    case Op::Pad:
    case Op::Gather:
    case Op::GatherElements:
    case Op::Concat: return true;
    case Op::Cast:
    case Op::Bitcast:
    case Op::Dequantize: return false;
    default: return class_of(node.op) == OpClass::Elementwise && !is_step(graph, node);
  }
}

Graph lower_short_floats(const Graph& graph) {
  const std::vector<bool> unrounded = find_unrounded(graph);
  return rewrite(graph, [&](Value value, NodeId original) {
    const std::vector<NodeId>& sources = graph[original].operands;
    const auto is_unrounded = [&](NodeId source) { return unrounded[source]; };
    if (!unrounded[original] && std::ranges::none_of(sources, is_unrounded)) {
      return with_wide_arithmetic(value);
    }
    std::vector<Value> operands;
    for (size_t i = 0; i < sources.size(); ++i) {
      const Value operand = value.operand(i);
      operands.push_back(unrounded[sources[i]] ? operand.operand(0) : widen(operand));
    }
    return cast(clone(value.graph(), value.node(), operands), value.dtype());
  });
}

}  // namespace tenon
