// What one target would take of a graph, counting composites whose decomposition it takes whole.
#pragma once

#include <functional>
#include <vector>

#include "tenon/ir/wire.h"

namespace tenon::driver {

using ClaimHook = std::function<wire::Claims(const Graph&)>;

// A graph in which some composites of an original are spelled out.
struct Expansion {
  Graph graph;
  // For each node here, the original node that it is a piece of.
  std::vector<NodeId> source;
  // For each original node, the node here that has its value.
  std::vector<NodeId> image;
};

struct Offer {
  // The graph as the target takes it.
  Expansion expansion;
  // Over the original nodes. The groups are sorted, and share no node.
  wire::Claims claims;
};

// Whether a target must compute the node. Inputs and constants go wherever they are used, and
// control flow is the executor's.
inline bool is_computed(const Node& node) {
  return node.op != Op::Input && node.op != Op::Constant && class_of(node.op) != OpClass::Control;
}

// For each node, whether it is an output.
inline std::vector<bool> output_flags(const Graph& graph) {
  std::vector<bool> flags(graph.size());
  for (const Graph::Port& output : graph.outputs()) flags[output.node] = true;
  return flags;
}

// `graph` must have no dead nodes.
Offer solicit(const Graph& graph, const ClaimHook& claim);

}  // namespace tenon::driver
