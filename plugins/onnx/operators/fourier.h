// The discrete Fourier transform, as matrix products.
#pragma once

#include <optional>

#include "tenon/ir/graph.h"

namespace tenon::onnx {

struct Complex {
  Value real;
  // None where it is zero.
  std::optional<Value> imaginary;

  // Applies the same linear function to both parts.
  Complex map(const std::function<Value(Value)>& function) const {
    return {function(real), imaginary ? std::optional(function(*imaginary)) : std::nullopt};
  }
};

// The first `bins` frequencies along the last axis. The inverse is not divided by the length. The
// work is O(n log n) at any length.
Complex fourier_transform(const Complex& x, const Dim& bins, bool inverse);

}  // namespace tenon::onnx
