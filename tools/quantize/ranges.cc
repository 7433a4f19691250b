#include "tenon/quantize/ranges.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tenon/abi/error.h"

namespace tenon::quantize {
namespace {

constexpr int kBins = Histogram::kBins;
constexpr int kSteps = 255;
using Counts = std::vector<double>;

// The bins that are kept.
struct Window {
  int first = 0;
  int end = kBins;
};

Window by_percentile(const Counts& counts) {
  constexpr double kClippedShare = 1e-5;
  const double allowed = kClippedShare * std::reduce(counts.begin(), counts.end());
  const auto clipped_bins = [&](auto bin) {
    int bins = 0;
    for (double sum = *bin; sum <= allowed && bins < kBins - 1; sum += *++bin) ++bins;
    return bins;
  };
  return {clipped_bins(counts.begin()), kBins - clipped_bins(counts.rbegin())};
}

// Clipping a rare large value does far more harm than its share of the values suggests, and new
// inputs bring larger ones. This fits a Pareto tail to the samples' peaks, by Hill's estimate, and
// says how much further many more samples would reach.
float headroom(const std::vector<float>& peaks) {
  constexpr float kTimesTheSamples = 20;
  constexpr float kMostHeadroom = 2.5;
  const auto count = std::ranges::count_if(peaks, [](float peak) { return peak > 0; });
  if (count < 2) return 1;
  float index = 0;
  for (const float peak : std::span(peaks).first(count - 1))
    index += std::log(peak / peaks[count - 1]) / static_cast<float>(count - 1);
  return std::min(std::pow(kTimesTheSamples, index), kMostHeadroom);
}

// What is clipped joins the bins at the ends. Rounding spreads each step's own values evenly over
// its bins that have any.
double divergence(const Counts& counts, Window window) {
  constexpr double kLeastCount = 1e-4;
  const auto at = [&](int bin) { return counts.begin() + bin; };
  Counts clipped(at(window.first), at(window.end));
  const double kept = std::reduce(clipped.begin(), clipped.end());
  clipped.front() += std::reduce(at(0), at(window.first));
  clipped.back() += std::reduce(at(window.end), at(kBins));
  const double total = std::reduce(clipped.begin(), clipped.end());
  const int width = window.end - window.first;
  double sum = 0;
  for (int step = 0; step < kSteps; ++step) {
    const int first = step * width / kSteps;
    const int end = (step + 1) * width / kSteps;
    const std::span<const double> own = std::span(clipped).subspan(first, end - first);
    const auto used = static_cast<double>(std::ssize(own) - std::ranges::count(own, 0));
    const double spread =
        std::max(std::reduce(at(window.first + first), at(window.first + end)) / used, kLeastCount);
    for (const double count : own) {
      if (count > 0) sum += count / total * std::log(count / total / (spread / kept));
    }
  }
  return kept > 0 ? sum : INFINITY;
}

// Moves each end in turn toward the bin of zero.
Window by_divergence(const Counts& counts, int zero) {
  constexpr int kTries = 64;
  Window best;
  double least = divergence(counts, best);
  for (const bool moves_end : {true, false, true}) {
    for (int i = 1; i <= kTries; ++i) {
      Window window = best;
      if (moves_end) {
        window.end = zero + ((kBins - zero) * i / kTries);
      } else {
        window.first = zero - (zero * i / kTries);
      }
      // With a bin for each step, any window would look lossless.
      if (window.end - window.first < 2 * kSteps) continue;
      if (const double own = divergence(counts, window); own < least)
        std::tie(least, best) = std::pair(own, window);
    }
  }
  return best;
}

}  // namespace

RangeMethod parse_range_method(std::string_view name) {
  constexpr std::array<std::string_view, 4> kNames{"headroom", "min-max", "percentile", "kl"};
  const auto* const found = std::ranges::find(kNames, name);
  if (found == kNames.end())
    fail("there are no ranges named '{}'; they are {}", name, fmt::join(kNames, ", "));
  return static_cast<RangeMethod>(found - kNames.begin());
}

recipe::Range choose_range(const Histogram& histogram, RangeMethod method) {
  const auto [low, high] = histogram.range();
  const Counts& counts = histogram.counts();
  if (method == RangeMethod::MinMax || std::ranges::max(counts) == 0) return {low, high};
  if (method == RangeMethod::Headroom)
    return {low * headroom(histogram.peaks()[0]), high * headroom(histogram.peaks()[1])};
  const float width = (high - low) / kBins;
  const Window window =
      method == RangeMethod::Percentile
          ? by_percentile(counts)
          : by_divergence(counts, std::clamp(static_cast<int>(-low / width), 0, kBins));
  return {std::min(low + (static_cast<float>(window.first) * width), 0.0F),
          std::max(low + (static_cast<float>(window.end) * width), 0.0F)};
}

}  // namespace tenon::quantize
