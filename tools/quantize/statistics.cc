#include "tenon/quantize/statistics.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace tenon::quantize {

ChannelStatistics::ChannelStatistics(size_t channels)
    : least_(channels, std::numeric_limits<float>::infinity()),
      greatest_(channels, -std::numeric_limits<float>::infinity()),
      sums_(channels),
      squares_(channels) {}

void ChannelStatistics::add(std::span<const float> rows) {
  const size_t channels = sums_.size();
  for (; !rows.empty(); rows = rows.subspan(channels), ++rows_) {
    for (size_t i = 0; i < channels; ++i) {
      least_[i] = std::min(least_[i], rows[i]);
      greatest_[i] = std::max(greatest_[i], rows[i]);
    }
    for (size_t i = 0; i < channels; ++i) {
      const double x = rows[i];
      sums_[i] += x;
      squares_[i] += x * x;
    }
  }
}

// Masks hold numbers near the greatest float, whose ranges would overflow.
bool ChannelStatistics::is_sound() const {
  constexpr double kMostSquares = 1e60;
  return rows_ > 0 && std::ranges::all_of(squares_, [](double x) { return x < kMostSquares; });
}

std::vector<float> ChannelStatistics::means() const {
  std::vector<float> all;
  for (const double sum : sums_) all.push_back(static_cast<float>(sum / rows_));
  return all;
}

std::vector<float> ChannelStatistics::deviations() const {
  std::vector<float> all;
  for (size_t i = 0; i < sums_.size(); ++i) {
    const double variance = (squares_[i] - (sums_[i] * sums_[i] / rows_)) / rows_;
    all.push_back(static_cast<float>(std::sqrt(std::max(variance, 0.0))));
  }
  return all;
}

Histogram::Histogram(const ChannelStatistics& statistics, std::vector<float> shifts,
                     std::vector<float> factors)
    : shifts_(std::move(shifts)), factors_(std::move(factors)), counts_(kBins) {
  for (size_t i = 0; i < shifts_.size(); ++i) {
    range_.low = std::min(range_.low, (statistics.least()[i] - shifts_[i]) * factors_[i]);
    range_.high = std::max(range_.high, (statistics.greatest()[i] - shifts_[i]) * factors_[i]);
  }
}

void Histogram::add(std::span<const float> rows) {
  const size_t channels = shifts_.size();
  const float low = range_.low;
  const float density = kBins / (range_.high - low);
  if (!std::isfinite(density)) return;
  // Zeros go to bins past the last, and to several, so that no count waits for the one before.
  constexpr int kSpareBins = 16;
  std::vector<uint32_t> counts(kBins + kSpareBins);
  std::vector<int> bins(channels);
  for (; !rows.empty(); rows = rows.subspan(channels)) {
    for (size_t i = 0; i < channels; ++i) {
      const float x = (rows[i] - shifts_[i]) * factors_[i];
      const float place = std::min(std::max(0.0F, (x - low) * density), kBins - 1.0F);
      const int spare = kBins + static_cast<int>(i % kSpareBins);
      bins[i] = x == 0 ? spare : static_cast<int>(place);
    }
    for (const int bin : bins) ++counts[bin];
  }
  constexpr size_t kMostPeaks = 12;
  std::array<float, 2> own{};
  for (int bin = 0; bin < kBins; ++bin) {
    if (counts[bin] == 0) continue;
    counts_[bin] += counts[bin];
    const float start = low + (static_cast<float>(bin) / density);
    own = {std::max(own[0], -start), std::max(own[1], start + (1 / density))};
  }
  for (const size_t side : {0, 1}) {
    std::vector<float>& peaks = peaks_[side];
    peaks.insert(std::ranges::upper_bound(peaks, own[side], std::greater()), own[side]);
    peaks.resize(std::min(peaks.size(), kMostPeaks));
  }
}

}  // namespace tenon::quantize
