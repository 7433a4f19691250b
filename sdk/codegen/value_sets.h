// Proving that a tensor's elements take only a few values.
#pragma once

#include <optional>
#include <vector>

#include "tenon/ir/graph.h"

namespace tenon::sdk {

// Sorted, and without NaN, which a float may always be. Absent unless they are few.
std::optional<std::vector<double>> possible_values(Value x);

// The node as a Constant, if its operands are; else itself.
Value folded(Value value);
// The same, for one that is computed from constants in any number of steps.
Value folded_whole(Value value);

}  // namespace tenon::sdk
