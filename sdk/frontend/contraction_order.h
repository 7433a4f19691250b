// The order in which to multiply the operands of an Einsum.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "tenon/ir/shape.h"

namespace tenon::frontend {

// A tensor's size along each of its labels.
using Extents = std::map<int64_t, double>;
// The positions of two operands, the lower first. Their product takes the place of the first.
using Contraction = std::pair<size_t, size_t>;

// Products that leave one operand, with little arithmetic and small results on the way. The order
// is the cheapest for up to ten operands, and greedy down to that many. `kept` are the labels of
// the result.
std::vector<Contraction> contraction_order(const std::vector<Extents>& operands, const Ints& kept);

}  // namespace tenon::frontend
