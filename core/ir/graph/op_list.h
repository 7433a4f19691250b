// The list of operations, for what must cover every one of them.
#pragma once

#include <vector>

#include "tenon/ir/op.h"

namespace tenon {

// In the order of the enumeration.
std::vector<Op> all_ops();

}  // namespace tenon
