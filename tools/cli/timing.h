// The times of repeated runs.
#pragma once

#include <cstddef>
#include <vector>

namespace tenon::cli {

// One or more durations, in seconds.
class Times {
 public:
  explicit Times(std::vector<double> seconds);

  size_t count() const { return sorted_.size(); }
  // From the least, at 0, to the greatest, at 1, interpolating between neighbours.
  double quantile(double share) const;
  double median() const { return quantile(0.5); }

 private:
  std::vector<double> sorted_;
};

}  // namespace tenon::cli
