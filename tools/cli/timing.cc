#include "timing.h"

#include <algorithm>
#include <chrono>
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

Times measure(const std::function<void()>& run, Effort effort) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  const auto deadline = Clock::now() + Seconds(effort.seconds);
  std::vector<double> seconds;
  Clock::time_point end;
  do {
    const auto start = Clock::now();
    run();
    end = Clock::now();
    seconds.push_back(Seconds(end - start).count());
  } while (std::ssize(seconds) < effort.least_runs || end < deadline);
  return Times(std::move(seconds));
}

}  // namespace tenon::cli
