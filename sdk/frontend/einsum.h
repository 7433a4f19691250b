// Products of tensors, as series of matrix products.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon::frontend {

// As NumPy's.
Value einsum(std::string equation, const std::vector<Value>& operands);
// NumPy's matmul, in which either may be a vector.
Value product_of(Value a, Value b);

}  // namespace tenon::frontend
