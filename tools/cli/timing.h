// Measures how long something takes.
#pragma once

#include <cstddef>
#include <functional>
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

// Measuring goes on until both are reached.
struct Effort {
  int least_runs = 1;
  double seconds = 0;
};

Times measure(const std::function<void()>& run, Effort effort);

}  // namespace tenon::cli
