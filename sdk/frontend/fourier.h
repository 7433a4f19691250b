// The discrete Fourier transform, as matrix products.
#pragma once

#include <optional>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

struct Complex {
  Value real;
  // None where it is zero.
  std::optional<Value> imaginary;

  // Applies the same linear function to both parts.
  Complex map(const std::function<Value(Value)>& function) const {
    return {function(real), imaginary ? std::optional(function(*imaginary)) : std::nullopt};
  }
};

// `b` must have both its parts.
Complex operator*(const Complex& a, const Complex& b);
// From and to a tensor whose last axis holds the real part and perhaps the imaginary one.
Complex complex_parts(Value x);
Value joined_parts(const Complex& x);

// The first `bins` frequencies along the last axis. The inverse is not divided by the length. The
// work is O(n log n) at any length.
Complex fourier_transform(const Complex& x, const Dim& bins, bool inverse);
// How many frequencies describe a real signal.
Dim one_side_of(const Dim& length);
// The inverse transform of those.
Complex real_signal_of(const Complex& half, const Dim& length);

}  // namespace tenon::frontend
