// What one target would take of a graph, counting composites whose decomposition it takes whole.
#pragma once

#include <functional>
#include <vector>

#include "tenon/driver/target.h"

namespace tenon::driver {

using ClaimHook = std::function<wire::Claims(const Graph&)>;

struct Claimant {
  std::string name;
  ClaimHook claim;
};

// Its hook is shown each node that the target does not know as one more input. Both arguments must
// outlive it.
Claimant claimant_for(const Environment& environment, const Target& target);

// A graph in which some composites of an original are decomposed.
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

// `graph` must have no dead nodes.
Offer solicit(const Graph& graph, const ClaimHook& claim);

}  // namespace tenon::driver
