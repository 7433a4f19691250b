// Reverse-mode differentiation of graphs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

inline constexpr std::string_view kGradientPrefix = "grad.";

// Gets the name of an input, that input and its gradient. It may add nodes, inputs and outputs.
using GradientUse = std::function<void(const std::string& name, Value input, Value gradient)>;

// The graph with more outputs: for each of the inputs `wrt`, "grad.NAME" is the gradient of the
// output `of`, which must be one float. Only that output and those in `kept` stay. If `use`
// is given, such as an optimiser's step, the gradients go to that instead.
Graph gradient(const Graph& graph, const std::string& of, const std::vector<std::string>& wrt,
               const std::vector<std::string>& kept = {}, const GradientUse& use = {});

// Adds the gradients of a loss with respect to `arguments`, given that with respect to the result
// of `function`. The function may use other values too, which count as constant.
std::vector<Value> pull_back(const std::vector<Value>& arguments,
                             const std::function<Value(const std::vector<Value>&)>& function,
                             Value result_gradient);

}  // namespace tenon::frontend
