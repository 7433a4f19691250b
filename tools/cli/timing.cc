#include "timing.h"

#include <algorithm>
#include <cmath>

namespace tenon::cli {

Times::Times(std::vector<double> seconds) : sorted_(std::move(seconds)) {
  std::ranges::sort(sorted_);
}

double Times::quantile(double share) const {
  const double position = share * static_cast<double>(sorted_.size() - 1);
  const auto below = static_cast<size_t>(position);
  const size_t above = std::min(below + 1, sorted_.size() - 1);
  return std::lerp(sorted_[below], sorted_[above], position - static_cast<double>(below));
}

}  // namespace tenon::cli
