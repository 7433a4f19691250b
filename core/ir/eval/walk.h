// Follows a graph's control flow for the reference evaluator.
#pragma once

#include <functional>

#include "tenon/ir/evaluate.h"

namespace tenon {

// A symbol that has no value, or one outside its range, is an error.
Shape substitute(Shape dims, const DimValues& values);

// The dims' values in inputs, which are in the graph's order. One of the wrong type is an error.
DimValues bind_dims(const Graph& graph, const std::vector<Tensor>& inputs);

using NodeEvaluator =
    std::function<Tensor(const Node&, const std::vector<Tensor>& operands, const DimValues&)>;

// The graph's outputs. `evaluator` gets every live node that computes something, each time that it
// runs. A value is held only until its last use.
std::vector<Tensor> walk(const Graph& graph, const std::vector<Tensor>& inputs, DimValues dims,
                         const NodeEvaluator& evaluator);

}  // namespace tenon
