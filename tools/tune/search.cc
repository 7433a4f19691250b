#include "tenon/tune/search.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace tenon::tuning {
namespace {

// Each parameter that differs counts for 1, and for up to 1 more as the ratio of its values nears
// 0.
double distance_between(const Ints& a, const Ints& b) {
  double distance = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i]) continue;
    const double x = std::abs(static_cast<double>(a[i]));
    const double y = std::abs(static_cast<double>(b[i]));
    distance += 2 - (std::min(x, y) / std::max(x, y));
  }
  return distance;
}

}  // namespace

std::vector<size_t> next_candidates(const std::vector<Ints>& candidates, size_t best,
                                    std::vector<bool> settled, size_t count) {
  std::vector<size_t> chosen;
  while (chosen.size() < count) {
    const bool stays_near = chosen.size() % 2 == 1;
    std::optional<std::pair<double, size_t>> least;
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (settled[i]) continue;
      const double distance = stays_near ? distance_between(candidates[i], candidates[best]) : 0;
      if (!least || distance < least->first) least = {distance, i};
    }
    if (!least) break;
    settled[least->second] = true;
    chosen.push_back(least->second);
  }
  return chosen;
}

}  // namespace tenon::tuning
