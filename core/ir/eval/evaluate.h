// The reference evaluator for graphs.
#pragma once

#include <map>

#include "tenon/ir/graph.h"

namespace tenon {

using DimValues = std::map<Symbol, int64_t>;

// The value of one node, given those of its operands and of the dims that it uses.
Tensor evaluate_node(const Graph& graph, const Node& node, const std::vector<Tensor>& operands,
                     const DimValues& dims = {});

// The graph's outputs, for inputs in the graph's order. Their shapes bind the dims.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs);

}  // namespace tenon
