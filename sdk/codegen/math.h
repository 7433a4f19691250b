// Transcendental functions as plain arithmetic, so that they vectorise and need no library.
#pragma once

#include "tenon/ir/kernel_builder.h"

namespace tenon::sdk {

// True of exp, log, tanh and erf on f32.
bool has_polynomial(Op op, DType dtype);
// Also of sin, cos, pow and rem on f32, and exp and log on f64, which take many more operations.
bool can_spell_out(Op op, DType dtype);

// The relative error is below 1e-6, or 1e-5 where additions are reassociated; that of pow grows
// with the logarithm of its result. Infinities, NaN and subnormal numbers give what C's functions
// give. Rem is exact, and holds a loop whose extent depends on its operands.
loop::Value spell_out(loop::Builder& builder, Op op, const std::vector<loop::Value>& operands);

// The exp of an f32 in half the time, for sums beside which a result below 2e-38 is nothing: it
// gives zero for those. The relative error is below 1e-6.
loop::Value exp_without_subnormals(loop::Builder& builder, loop::Value x);

}  // namespace tenon::sdk
