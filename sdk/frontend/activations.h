// The activations that other operators are also made of.
#pragma once

#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {

inline constexpr double kSeluAlpha = 1.67326319217681884765625;
inline constexpr double kSeluGamma = 1.05070102214813232421875;

inline Value relu(Value x) { return maximum(x, zero_like(x)); }
inline Value sigmoid(Value x) { return one_like(x) / (exp(-x) + 1.0); }
inline Value softsign(Value x) { return x / (abs(x) + 1.0); }
inline Value leaky(Value x, Value if_negative) { return select(is_negative(x), if_negative, x); }

// Both terms take the same side at zero, so the gradient is right there.
inline Value softplus(Value x) {
  return leaky(x, zero_like(x)) + log1p(exp(select(is_negative(x), x, -x)));
}

inline Value hard_sigmoid(Value x, double alpha, double beta) {
  return clamp(x * alpha + beta, zero_like(x), one_like(x));
}

inline Value hard_swish(Value x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }

inline Value thresholded_relu(Value x, double alpha) {
  return select(less(scalar_like(x, alpha), x), x, zero_like(x));
}

// One greatest element's share of the sum, which is 1, is kept apart from the others, so that a
// logarithm near 0 keeps its digits.
inline Value log_softmax(Value x, int64_t axis) {
  const Value shifted = x - reduce(Op::ReduceMax, x, {axis});
  const Value is_greatest = equal(shifted, zero_like(x));
  const Value ties = reduce(Op::ReduceSum, cast(is_greatest, x.dtype()), {axis}) + -1.0;
  const Value lesser = select(is_greatest, zero_like(x), exp(shifted));
  return shifted - log1p(reduce(Op::ReduceSum, lesser, {axis}) + ties);
}

}  // namespace tenon::frontend
