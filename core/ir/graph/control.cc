#include "tenon/ir/control.h"

#include <algorithm>
#include <ranges>

#include "tenon/abi/error.h"

namespace tenon {

std::vector<NodeId> scope_ends(const Graph& graph) {
  std::vector<NodeId> ends(graph.size(), graph.size());
  // The closing markers of the scopes around a node, the innermost last.
  std::vector<NodeId> open{graph.size()};
  for (NodeId id = graph.size(); id-- > 0;) {
    const Op op = graph[id].op;
    if (op != Op::Input && op != Op::Constant) ends[id] = open.back();
    if (op == Op::Loop || op == Op::If || op == Op::Else) {
      if (open.size() == 1 || graph[open.back()].operands[0] != id) {
        fail("%{} = {} is not closed inside the scope around it", id, name_of(op));
      }
      open.pop_back();
    }
    if (op == Op::EndLoop || op == Op::EndIf || op == Op::Else) open.push_back(id);
    if (open.size() - 1 > kMaxScopeDepth) {
      fail("loops and branches nest more than {} deep, which is the limit", kMaxScopeDepth);
    }
  }
  if (open.size() > 1) fail("%{} closes a scope that is closed already", open.back());
  return ends;
}

bool has_control_flow(const Graph& graph) {
  return std::ranges::any_of(std::views::iota(NodeId{0}, graph.size()),
                             [&](NodeId id) { return class_of(graph[id].op) == OpClass::Control; });
}

bool concerns_only_dims(const Node& node) {
  return node.op == Op::Require || (node.op == Op::SetDim && node.operands.empty());
}

bool is_barrier(const Node& node) {
  return class_of(node.op) == OpClass::Control && node.op != Op::Carried && node.op != Op::Result &&
         !concerns_only_dims(node);
}

std::vector<Symbol> symbols_set_by(const Node& node) {
  std::vector<Symbol> symbols;
  if (class_of(node.op) != OpClass::Control) return symbols;
  for (const auto& [name, dims] : node.attributes) {
    if (name != "dims" && name != "index") continue;
    for (const Dim& dim : dims) {
      if (dim.as_symbol() == nullptr) fail("{} cannot set {}", name_of(node.op), to_string(dim));
      symbols.push_back(*dim.as_symbol());
    }
  }
  return symbols;
}

}  // namespace tenon
