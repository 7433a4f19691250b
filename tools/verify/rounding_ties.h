// Values that lie at the step of a rounding, which sound arithmetic may take to either side.
#pragma once

#include <set>
#include <vector>

#include "tenon/ir/graph.h"
#include "tenon/verify/comparison.h"

namespace tenon::driver {

// What a compiled model gave at each of its rounding_nodes.
using Roundings = std::vector<Tensor>;

// The nodes that round floats to whole numbers and depend on an input, outside all loops and
// branches.
std::vector<NodeId> rounding_nodes(const Graph& graph);

// The Quantize nodes inside loops and branches, whose choices a compiled model cannot give out.
// Only Dequantize reads them, so they decide no size and no branch.
std::set<const Node*> hidden_roundings(const Graph& graph);

// `result` is what such a node makes of `operands`. Each element that is near a tie, and that
// `observed` has rounded the other way, takes that value. Returns how many did.
int64_t follow_ties(const Node& node, const std::vector<Tensor>& operands, const Tensor& observed,
                    const Tolerance& tolerance, Tensor& result);

}  // namespace tenon::driver
