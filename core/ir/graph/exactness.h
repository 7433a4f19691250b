// Where a model may count on the last bit of a float, so that no rewrite may move it.
#pragma once

#include <vector>

#include "tenon/ir/graph.h"

namespace tenon {

// Whether the least change in a float operand can move the node's result by a whole step, as with a
// comparison, a rounding or a cast to an integer.
bool is_step(const Graph& graph, const Node& node);

// Whether a Conv's or MatMul's weights have a filter, along the last axis, that looks designed
// rather than trained: it has whole numbers or short fractions, or repeats a few magnitudes. Its
// sums are often exact, as counts over a mask are.
bool has_designed_filter(const Tensor& weights);
// The largest magnitude in each such filter. A NaN is ignored.
std::vector<double> largest_of_each_filter(const Tensor& weights);

// For each node, whether its value reaches a step with no product by trained weights on the way.
// Such a product rounds in any order, so nothing behind it can count on a last bit.
std::vector<bool> reaches_a_step(const Graph& graph);

}  // namespace tenon
