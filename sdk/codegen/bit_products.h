// Products of operands that take at most four evenly spaced values, as population counts.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon::sdk {

// What stands for a MatMul or a Conv, if its operands are proved to be such and it pays. Where the
// target multiplies bytes, the result may hold a product of those, cast to I32.
std::optional<Value> as_bit_product(Value product, bool takes_bytes);

}  // namespace tenon::sdk
