// Values that lie halfway between two whole numbers, which sound arithmetic may round either way.
#pragma once

#include <vector>

#include "tenon/ir/graph.h"
#include "tenon/verify/comparison.h"

namespace tenon::driver {

// What a compiled model gave at each of its rounding_nodes.
using Roundings = std::vector<Tensor>;

// The Quantize and Round nodes that depend on an input, outside all loops and branches.
std::vector<NodeId> rounding_nodes(const Graph& graph);

// `result` is what such a node makes of `operands`. Each element that is near a tie, and that
// `observed` has rounded the other way, takes that value. Returns how many did.
int64_t follow_ties(Op op, const std::vector<Tensor>& operands, const Tensor& observed,
                    const Tolerance& tolerance, Tensor& result);

}  // namespace tenon::driver
