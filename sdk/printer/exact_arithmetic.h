// IEEE 754's results, in a language that promises less.
#pragma once

#include <string>

#include "tenon/sdk/printer/dialect.h"

namespace tenon::sdk {

// Defines `exact_divide(a, b)` and `exact_sqrt(a)` on F32, for a language whose own may be some
// units in the last place off: there floor(41.0 / 41.0) may be 0. They correct the device's
// estimate, which may be 30 units off, in 32-bit integers, and so need no fused multiply-add. Where
// an operand or the result is not a normal number, the device's result stands. The language must
// have the functions floor, sqrt and max.
std::string exact_arithmetic_prelude(const Dialect& dialect);

// For a language whose compiler may assume that no value is NaN, and may regroup arithmetic, with
// no `precise` to forbid that. It changes the dialect to test for NaN by bits, and to pass sums and
// products through an integer operation. Multiply-adds, and so the loops of a matmul, stay as they
// are. `zero` is a U32 that the compiler cannot know to be 0. The result must precede the kernel.
std::string guard_floats(Dialect& dialect, const std::string& zero);

}  // namespace tenon::sdk
