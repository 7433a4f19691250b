// Cuts a graph at its control flow, so that plugins see none.
#pragma once

#include <functional>
#include <vector>

#include "tenon/abi/function.h"
#include "tenon/ir/graph.h"

namespace tenon::driver {

// The nodes that are computed between two markers. What they read from elsewhere is an input, and
// what is read elsewhere an output. Constants are copied.
struct StraightLine {
  Graph graph;
  // For each node here, the one in the whole graph.
  std::vector<NodeId> source;
};

// In order. `graph` must have no dead nodes. A node that is newer than `ir_version` ends a line as
// a marker does. A graph with neither is its own only line.
std::vector<StraightLine> straight_lines(const Graph& graph, int ir_version = TENON_IR_VERSION);

// Replaces each line by what `pass` makes of it, which must have the same inputs and outputs.
Graph rewrite_straight_lines(const Graph& graph, int ir_version,
                             const std::function<Graph(const Graph&)>& pass);

}  // namespace tenon::driver
