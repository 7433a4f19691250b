#include "tenon/quantize/smoothing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tenon/abi/cancellation.h"

namespace tenon::quantize {
namespace {

using Floats = std::vector<float>;

// Raises the small ones to a share of the typical size, and scales that to 1. A channel that was
// quiet in the samples may not stay so.
Floats with_floor(Floats sizes, float share) {
  double squares = 0;
  for (const double size : sizes) squares += size * size;
  auto typical = static_cast<float>(std::sqrt(squares / static_cast<double>(sizes.size())));
  // A few outliers must not pass for the typical size.
  Floats sorted = sizes;
  std::ranges::sort(sorted);
  if (const float usual = sorted[sorted.size() * 9 / 10]; usual > 0)
    typical = std::min(typical, 1.5F * usual);
  for (float& size : sizes) size = std::isnormal(typical) ? std::max(size / typical, share) : 1;
  return sizes;
}

// Rounding with a step s adds noise of variance s² / 12. All noises here leave out the 12.
class NoiseModel {
 public:
  NoiseModel(const ChannelStatistics& input, const std::vector<recipe::Weights>& readers,
             const Rounding& rounding)
      : input_(input),
        readers_(readers),
        rounding_(rounding),
        deviations_(input.deviations()),
        norms_(deviations_.size()) {
    for (const recipe::Weights& weights : readers) {
      weights.for_each_run([&](int64_t row, int64_t channel, int64_t first, int64_t end) {
        const std::span<const float> own = weights.row(row).subspan(first, end - first);
        norms_[channel] += std::transform_reduce(own.begin(), own.end(), own.begin(), 0.0F);
      });
    }
    for (float& norm : norms_) norm = std::sqrt(norm);
  }

  // Of the weights that multiply each channel.
  const Floats& norms() const { return norms_; }

  Floats input_sizes() const {
    if (!rounding_.input_shifts) return deviations_;
    Floats sizes = *rounding_.input_shifts;
    for (size_t i = 0; i < sizes.size(); ++i)
      sizes[i] = std::max(input_.greatest()[i] - sizes[i], sizes[i] - input_.least()[i]);
    return sizes;
  }

  double noise(const Floats& smoothing) const {
    check_cancellation();
    double total = rounding_.input_shifts ? input_noise(*rounding_.input_shifts, smoothing) : 0;
    for (const recipe::Weights& weights : readers_) total += weight_noise(weights, smoothing);
    return total;
  }

 private:
  double input_noise(const Floats& shifts, const Floats& smoothing) const {
    float low = 0;
    float high = 0;
    double gain = 0;
    for (size_t i = 0; i < smoothing.size(); ++i) {
      low = std::min(low, (input_.least()[i] - shifts[i]) / smoothing[i]);
      high = std::max(high, (input_.greatest()[i] - shifts[i]) / smoothing[i]);
      gain += std::pow(norms_[i] * smoothing[i], 2);
    }
    return std::pow((high - low) / 255, 2) * gain;
  }

  double weight_noise(const recipe::Weights& weights, const Floats& smoothing) const {
    const int64_t block = rounding_.block_rows > 0 ? rounding_.block_rows : weights.rows();
    const int64_t width = weights.columns / weights.groups;
    Floats extremes(weights.columns);
    std::vector<double> variances(weights.groups);
    double total = 0;
    weights.for_each_run([&](int64_t row, int64_t channel, int64_t first, int64_t end) {
      const float factor = smoothing[channel];
      const float* own = weights.row(row).data();
      for (int64_t i = first; i < end; ++i)
        extremes[i] = std::max(extremes[i], std::abs(own[i] * factor));
      double& variance = variances[first / width];
      variance += std::pow(deviations_[channel] / factor, 2);
      if ((row + 1) % block != 0 && row + 1 < weights.rows()) return;
      for (int64_t i = first; i < end; ++i)
        total += variance * std::pow(std::exchange(extremes[i], 0), 2);
      variance = 0;
    });
    return total / std::pow(4.0, rounding_.weight_bits - 1);
  }

  const ChannelStatistics& input_;
  const std::vector<recipe::Weights>& readers_;
  const Rounding& rounding_;
  Floats deviations_;
  Floats norms_;
};

}  // namespace

// The candidates are powers of the input's sizes over powers of the weights'.
std::vector<float> choose_smoothing(const ChannelStatistics& input,
                                    const std::vector<recipe::Weights>& readers,
                                    const Rounding& rounding) {
  constexpr double kLeastGain = 1.1;
  constexpr float kLeastInputShare = 1;
  constexpr float kLeastWeightShare = 0.1;
  const NoiseModel model(input, readers, rounding);
  const Floats sizes = with_floor(model.input_sizes(), kLeastInputShare);
  const Floats norms = with_floor(model.norms(), kLeastWeightShare);
  Floats best;
  Floats candidate(sizes.size(), 1);
  double least = model.noise(candidate) / kLeastGain;
  for (const float of_input : {0.25F, 0.5F, 0.75F}) {
    for (const float of_weights : {0.0F, 0.25F, 0.5F}) {
      for (size_t i = 0; i < sizes.size(); ++i)
        candidate[i] = std::pow(sizes[i], of_input) / std::pow(norms[i], of_weights);
      if (const double noise = model.noise(candidate); noise < least)
        std::tie(least, best) = std::pair(noise, candidate);
    }
  }
  return best;
}

}  // namespace tenon::quantize
