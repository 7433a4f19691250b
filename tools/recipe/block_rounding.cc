#include <algorithm>
#include <array>
#include <cmath>

#include "tenon/recipe/rounding.h"

namespace tenon::recipe {
namespace {

using Block = std::array<float, sdk::kBlockValues>;

// From -`zero` to `zero` - 1.
float level_of(float weight, float inverse_scale, float zero) {
  return nearest_whole(std::min(std::max(weight * inverse_scale, -zero), zero - 1));
}

// A scale that float16 cannot hold stays as it is, and the matrix then stores all its scales so.
float as_stored(float scale) {
  const float half = Float16(scale);
  return std::isfinite(half) && (half != 0 || scale == 0) ? half : scale;
}

// The extreme weight goes to about the lowest level, which has no positive twin. For each try, the
// scale that fits its levels best follows by least squares.
float best_scale(const Block& weights, const Block& importance, float zero, int reach) {
  constexpr float kTryStep = 0.25;
  const float extreme = std::ranges::max(weights, {}, [](float x) { return std::abs(x); });
  if (!std::isnormal(extreme / zero)) return 0;
  float best = extreme / -zero;
  float most_explained = 0;
  for (int step = -reach; step <= reach && reach > 0; ++step) {
    const float inverse = -(zero + (kTryStep * static_cast<float>(step))) / extreme;
    float cross = 0;
    float square = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      const float level = level_of(weights[i], inverse, zero);
      cross += importance[i] * level * (weights[i] / extreme);
      square += importance[i] * level * level;
    }
    if (cross * cross <= most_explained * square) continue;
    most_explained = cross * cross / square;
    best = cross / square * extreme;
  }
  return as_stored(best);
}

// The weights' variance counts a little for every channel, since the samples may have missed one.
std::vector<float> channel_importance(const Weights& weights, const Choice& choice) {
  constexpr float kLeastShare = 0.05;
  std::vector<float> importance(weights.channels());
  double total = 0;
  for (int64_t channel = 0; channel < weights.channels(); ++channel) {
    const float deviation =
        at_channel(choice.deviation, channel, 1) / at_channel(choice.smoothing, channel, 1);
    total += importance[channel] = deviation * deviation;
  }
  const auto mean = static_cast<float>(total / static_cast<double>(weights.channels()));
  for (float& each : importance) each = std::isnormal(mean) ? (each / mean) + kLeastShare : 1;
  return importance;
}

}  // namespace

BlockWeights round_in_blocks(const Weights& weights, const Choice& choice, int64_t bits) {
  constexpr int kReachOfFewBits = 4;
  const int64_t blocks = (weights.rows() + sdk::kBlockValues - 1) / sdk::kBlockValues;
  const sdk::Packing packing{.rows = weights.columns,
                             .depth = blocks * sdk::kBlockValues,
                             .bits = bits,
                             .zero = int64_t{1} << (bits - 1)};
  const auto zero = static_cast<float>(packing.zero);
  const std::vector<float> importance = channel_importance(weights, choice);
  std::vector<float> mean_error(choice.mean.empty() ? 0 : weights.columns);

  const auto fill = [&](int64_t column, frontend::UnpackedRow& row) {
    const int64_t first_channel = column / (weights.columns / weights.groups) * weights.depth;
    int64_t within = 0;
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first = block * sdk::kBlockValues;
      Block own{};
      Block counts{};
      Block means{};
      for (int64_t i = 0; i < std::min(sdk::kBlockValues, weights.rows() - first); ++i) {
        const int64_t channel = first_channel + within;
        within = within + 1 == weights.depth ? 0 : within + 1;
        const float factor = at_channel(choice.smoothing, channel, 1);
        own[i] = weights.row(first + i)[column] * factor;
        counts[i] = importance[channel];
        means[i] = at_channel(choice.mean, channel, 0) / factor;
      }
      const float scale = row.scales[0][block] =
          best_scale(own, counts, zero, bits < 8 ? kReachOfFewBits : 0);
      const float inverse = scale == 0 ? 0 : 1 / scale;
      for (int64_t i = 0; i < sdk::kBlockValues; ++i) {
        const float level = level_of(own[i], inverse, zero);
        row.codes[first + i] = static_cast<uint8_t>(level + zero);
        if (!mean_error.empty()) mean_error[column] += means[i] * ((level * scale) - own[i]);
      }
    }
  };
  frontend::PackedMatrix matrix = frontend::pack_codes(packing, fill);
  return {std::move(matrix), std::move(mean_error)};
}

}  // namespace tenon::recipe
