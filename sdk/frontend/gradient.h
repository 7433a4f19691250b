// Reverse-mode differentiation of graphs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

inline constexpr std::string_view kGradientPrefix = "grad.";

// The graph with more outputs: for each of the inputs `wrt`, "grad.NAME" is the gradient of the
// output `of`, which must be one float. Only that output and those in `kept` stay.
Graph gradient(const Graph& graph, const std::string& of, const std::vector<std::string>& wrt,
               const std::vector<std::string>& kept = {});

// Adds the gradients of a loss with respect to `arguments`, given that with respect to the result
// of `function`. The function may use other values too, which count as constant.
std::vector<Value> pull_back(const std::vector<Value>& arguments,
                             const std::function<Value(const std::vector<Value>&)>& function,
                             Value result_gradient);

}  // namespace tenon::frontend
