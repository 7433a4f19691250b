// Control flow: loops, branches, and dims that are set while a graph runs.
//
// A graph stays one list of nodes. The nodes between two markers form a scope, which may use every
// value and dim of the scopes around it. Values leave a scope only through its closing marker.
//
//   %2 = loop(%1, index=[i], count=[n])       %3 = if(condition=[c])
//   %3 = carried(%2, position=[0])            %4 = neg(%0)
//   %4 = add(%3, %0)                          %5 = else(%3, %4)
//   %5 = end_loop(%2, %4)                     %6 = end_if(%5, %0)
//   %6 = result(%5, position=[0])             %7 = result(%6, position=[0])
//
// The driver and the executor own all of this. A plugin sees only what lies between markers.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon {

// How deep loops and branches nest.
inline constexpr size_t kMaxScopeDepth = 256;

// For each node, the marker that closes its scope, or the graph's size where there is none. An
// opening marker is inside its scope, and inputs and constants are outside all. Markers that do not
// pair up, or that nest too deep, are an error.
std::vector<NodeId> scope_ends(const Graph& graph);

bool has_control_flow(const Graph& graph);

// Whether the node is a Require, or a SetDim of a formula. Such a node reads no tensor.
bool concerns_only_dims(const Node& node);
// Whether a node that comes before it may not be moved behind it, nor the reverse.
bool is_barrier(const Node& node);

// The symbols to which a node gives values.
std::vector<Symbol> symbols_set_by(const Node& node);

// The type rule of a node of OpClass::Control.
TensorType infer_control_type(const Graph& graph, const Node& node);

}  // namespace tenon
