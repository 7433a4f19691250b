// Correctly rounded division and square root, for a language whose own may be some units in the
// last place off. There floor(41.0 / 41.0) may be 0.
#pragma once

#include <string>

#include "tenon/sdk/printer/dialect.h"

namespace tenon::sdk {

// Defines `float exact_divide(float, float)` and `float exact_sqrt(float)`. They correct the
// device's estimate, which may be 30 units off, in 32-bit integers, and so need no fused
// multiply-add. Where an operand or the result is not a normal number, the device's result stands.
// The language must have the types int, uint and float, and the function floor.
std::string exact_arithmetic_prelude(const Dialect& dialect);

}  // namespace tenon::sdk
