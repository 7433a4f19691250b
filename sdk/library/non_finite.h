// Libraries' maxima and minima drop a NaN, and their max pools start from the lowest finite number.
// These loops stand in for them where that would show. It needs no library, and is also valid
// C++17.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "tenon/sdk/library/calls.h"

namespace tenon::sdk {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// As Op::Max.
inline float exact_max(float a, float b) { return a < b || std::isnan(b) ? b : a; }

// The bounds that `clamped` (layers.h) has matched.
struct Clamp {
  float low = -kInfinity;
  float high = kInfinity;

  explicit Clamp(const LibraryCall& call) {
    if (call.has("low")) low = static_cast<float>(call.number("low"));
    if (call.has("high")) high = static_cast<float>(call.number("high"));
  }

  bool does_nothing() const { return low == -kInfinity && high == kInfinity; }
  // A NaN stays one.
  float operator()(float x) const {
    x = x < low ? low : x;
    return x > high ? high : x;
  }
};

// Whether a library's max pool over these values is exact.
inline bool has_no_nan_or_negative_infinity(const float* values, int64_t count) {
  int faults = 0;
  for (int64_t i = 0; i < count; ++i) faults |= values[i] > -kInfinity ? 0 : 1;
  return faults == 0;
}

// Computes a "max_pool" call (layers.h). Both images are laid out as [N, C / block, H, W, block],
// which is channels-last if the block is all the channels.
inline void exact_max_pool(const LibraryCall& call, int64_t block, const float* x, float* result) {
  const std::vector<int64_t>& from = call.operand("x").shape;
  const std::vector<int64_t>& to = call.operand("result").shape;
  const std::vector<int64_t> sizes = call.integers("sizes");
  const std::vector<int64_t> strides = call.integers("strides");
  const std::vector<int64_t> before = call.integers("before");
  const auto window = [&](size_t axis, int64_t position) {
    const int64_t start = (position * strides[axis]) - before[axis];
    return std::pair(std::max<int64_t>(start, 0), std::min(start + sizes[axis], from[axis + 1]));
  };
  for (int64_t plane = 0; plane < from[0] * from[3] / block; ++plane) {
    for (int64_t pixel = 0; pixel < to[1] * to[2]; ++pixel, result += block) {
      const auto [top, bottom] = window(0, pixel / to[2]);
      const auto [left, right] = window(1, pixel % to[2]);
      std::fill_n(result, block, -kInfinity);
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column) {
          const float* tap = x + ((((plane * from[1]) + row) * from[2] + column) * block);
          std::transform(tap, tap + block, result, result, exact_max);
        }
      }
    }
  }
}

}  // namespace tenon::sdk
