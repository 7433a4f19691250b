// Choosing the range that a tensor's 256 steps span. What lies outside it is clipped.
#pragma once

#include <string_view>

#include "tenon/quantize/statistics.h"

namespace tenon::quantize {

enum class RangeMethod : uint8_t {
  // The least and the greatest value, each moved out by as much as the samples' extremes vary.
  Headroom,
  MinMax,
  Percentile,  // It clips one value in 100,000 at each end.
  Divergence,  // The least Kullback-Leibler divergence of the rounded values from the true ones.
};

// From "headroom", "min-max", "percentile" or "kl". Any other name is an error.
RangeMethod parse_range_method(std::string_view name);

recipe::Range choose_range(const Histogram& histogram, RangeMethod method);

}  // namespace tenon::quantize
