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

#include <functional>
#include <limits>
#include <optional>

#include "tenon/ir/graph.h"

namespace tenon {

// Kernels on a GPU count in 32 bits.
inline constexpr int64_t kMostPasses = std::numeric_limits<int32_t>::max();
// How deep loops and branches nest.
inline constexpr size_t kMaxScopeDepth = 256;

// A symbol whose name the graph does not have, if no two calls between nodes give the same `hint`.
Symbol new_symbol(const Graph& graph, std::string_view hint, Interval range);

// Gives a new symbol the value of a one-element tensor, when the graph runs. A value outside the
// symbol's range is then an error.
Dim set_dim(Value size, const Symbol& symbol);
// 1 where a one-element bool tensor is true, and otherwise 0.
Dim as_condition(Value flag);

struct LoopHead {
  // The most passes to make.
  Dim count;
  std::vector<Value> initial;
  // For carried values that change shape: the shape of each, with a new symbol for each size that
  // changes. Empty if none does.
  std::vector<Shape> shapes;
  // A new symbol for the number of passes made. A pass beyond its range is an error.
  std::optional<Symbol> passes;
};

struct LoopPass {
  // What the next pass gets.
  std::vector<Value> next;
  // Values to keep from every pass. Their shapes must not change.
  std::vector<Value> kept;
  // The loop ends early unless this is positive.
  Dim proceed = 1;
};

struct LoopResults {
  std::vector<Value> last;
  // The kept values, each with a new first axis over the passes.
  std::vector<Value> stacked;
};

// Adds a loop. `body` is called once, and may use any earlier value. Its index counts from 0 and is
// a dim, so a slice at it is a view. Nothing is moved out of a loop: compute beforehand what no
// pass changes.
LoopResults repeat(
    Graph& graph, const LoopHead& head,
    const std::function<LoopPass(const Dim& index, const std::vector<Value>& carried)>& body);

// Adds a branch, whose first arm runs where `condition` is positive. The arms must agree in their
// values' dtypes and ranks. A size in which they differ becomes a new symbol.
std::vector<Value> branch(Graph& graph, const Dim& condition,
                          const std::function<std::vector<Value>()>& if_true,
                          const std::function<std::vector<Value>()>& if_false);

// For each node, the marker that closes its scope, or the graph's size where there is none. An
// opening marker is inside its scope, and inputs and constants are outside all. Markers that do not
// pair up, or that nest too deep, are an error.
std::vector<NodeId> scope_ends(const Graph& graph);

// The symbols to which a node gives values.
std::vector<Symbol> symbols_set_by(const Node& node);

// The type rule of a node of OpClass::Control.
TensorType infer_control_type(const Graph& graph, const Node& node);

}  // namespace tenon
