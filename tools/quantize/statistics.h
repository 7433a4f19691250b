// What is kept of a tensor's values over many samples, in memory that does not grow with them.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "tenon/recipe/recipe.h"

namespace tenon::quantize {

// Of each place along the last axis.
class ChannelStatistics {
 public:
  explicit ChannelStatistics(size_t channels);

  void add(std::span<const float> rows);

  // Whether there were values, and all were finite.
  bool is_sound() const;
  const std::vector<float>& least() const { return least_; }
  const std::vector<float>& greatest() const { return greatest_; }
  std::vector<float> means() const;
  std::vector<float> deviations() const;

 private:
  std::vector<float> least_;
  std::vector<float> greatest_;
  std::vector<double> sums_;
  std::vector<double> squares_;
  double rows_ = 0;
};

// Of (x - shift) * factor, with a shift and a factor for each channel.
class Histogram {
 public:
  static constexpr int kBins = 4096;

  Histogram(const ChannelStatistics& statistics, std::vector<float> shifts,
            std::vector<float> factors);

  // Of one sample.
  void add(std::span<const float> rows);

  // It holds zero and every value.
  recipe::Range range() const { return range_; }
  // Zeros are left out, since every range keeps them exact.
  const std::vector<double>& counts() const { return counts_; }
  // How far the samples that went furthest went below zero, and above it. The furthest is first.
  const std::array<std::vector<float>, 2>& peaks() const { return peaks_; }

 private:
  std::vector<float> shifts_;
  std::vector<float> factors_;
  recipe::Range range_;
  std::vector<double> counts_;
  std::array<std::vector<float>, 2> peaks_;
};

}  // namespace tenon::quantize
