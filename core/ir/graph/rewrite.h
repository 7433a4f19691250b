// Building one graph from another.
#pragma once

#include <functional>
#include <optional>

#include "tenon/ir/graph.h"

namespace tenon {

// Gets `copy`, the node `original` with its operands already rewritten, and returns a value of the
// same type to stand for it: the copy itself to change nothing.
using RewriteRule = std::function<Value(Value copy, NodeId original)>;

// Applies `rule` to every live node in order, inputs aside. Nodes that the rule adds take the
// original's origin. The result has the same inputs and outputs, and no dead node.
Graph rewrite(const Graph& graph, const RewriteRule& rule);

// Keeps the inputs, and the nodes on which an output depends.
Graph without_dead_nodes(const Graph& graph);

// Adds `node`, which is from another graph, with other operands.
Value clone(Graph& graph, const Node& node, const std::vector<Value>& operands);

}  // namespace tenon
