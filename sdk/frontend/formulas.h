// Functions of numbers that the IR has no operation for, and that several formats have.
#pragma once

#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {

inline Value is_finite(Value x) { return less(abs(x), scalar_like(x, highest(x.dtype()))); }
// True for a negative zero too.
Value has_sign_bit(Value x);
// NaN and either zero stay.
Value sign(Value x);
// Negates `magnitude` where `x` is less than zero.
Value with_sign_of(Value x, Value magnitude);
// It has the divisor's sign, even if it is zero.
Value floored_remainder(Value x, Value divisor);
// The exponent is I64.
Value integer_power(Value base, Value exponent);

Value tan(Value x);
Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);
Value sinh(Value x);
Value cosh(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);

// The square root, whose gradient at zero is taken to be zero, as that of a norm is.
Value root_of_sum(Value sum);
// Neither overflows on the way. The axes stay, with size 1.
Value l2_norm(Value x, const Ints& axes);
Value log_sum_exp(Value x, const Ints& axes);

}  // namespace tenon::frontend
