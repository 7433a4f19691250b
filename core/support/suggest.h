// Suggestions for misspelt names.
#pragma once

#include <algorithm>
#include <cctype>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

namespace tenon {

// The number of insertions, deletions, changes and swaps of neighbours, ignoring case.
inline size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) {
    return std::tolower(x) == std::tolower(y);
  };
  std::vector<size_t> before(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t changed = previous[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1);
      row[j] = std::min({changed, previous[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// "; did you mean 'x'?" for the nearest of the `known` strings, or nothing if none is near.
template <typename Names>
std::string did_you_mean(std::string_view given, const Names& known) {
  // Nobody types more, and the distance takes time in the product of the lengths.
  constexpr size_t kLongestName = 256;
  if (given.size() > kLongestName) return "";
  size_t nearest = std::max<size_t>(1, given.size() / 3) + 1;
  std::string suggestion;
  for (const auto& name : known) {
    const size_t distance = edit_distance(given, name);
    if (distance >= nearest) continue;
    nearest = distance;
    suggestion = "; did you mean '" + std::string(name) + "'?";
  }
  return suggestion;
}

}  // namespace tenon
