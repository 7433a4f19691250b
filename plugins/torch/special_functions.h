// The special functions, from series and quadratures that need no tables. Those that subtract large
// terms are computed in F64, whatever they are given.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon::torch {

// exp(x * x) * erfc(x).
Value scaled_erfc(Value x);
Value erfc(Value x);
Value inverse_erf(Value y);
// The inverse and the logarithm of the standard normal distribution function.
Value normal_quantile(Value p);
Value log_normal_distribution(Value x);

// Of the absolute value.
Value log_gamma(Value x);
Value digamma(Value x);
// Hurwitz's: the sum over k from 0 of (q + k) to the power of -s.
Value zeta(Value s, Value q);

// Bessel's functions, of order 0 or 1. The modified ones are I(x) * exp(-|x|) and K(x) * exp(x).
Value scaled_bessel_i(Value x, int order);
Value scaled_bessel_k(Value x, int order);

}  // namespace tenon::torch
