#include <algorithm>
#include <cmath>
#include <numeric>

#include "tenon/abi/cancellation.h"
#include "tenon/recipe/rounding.h"

namespace tenon::recipe {
namespace {

// A weight may move by a whole step, and so a pair by two.
constexpr float kGreatestCode = 126;

std::vector<float> column_scales(const Weights& weights, const Choice& choice, bool limits_pairs) {
  std::vector<float> scales(weights.columns);
  weights.for_each_run([&](int64_t row, int64_t channel, int64_t first, int64_t end) {
    const bool ends_pair = limits_pairs && row % weights.depth % 2 == 1;
    const float factor = at_channel(choice.smoothing, channel, 1);
    const float partner_factor = ends_pair ? at_channel(choice.smoothing, channel - 1, 1) : 0;
    const std::span<const float> own = weights.row(row);
    const std::span<const float> partner = weights.row(ends_pair ? row - 1 : row);
    for (int64_t column = first; column < end; ++column) {
      const float weight = own[column] * factor;
      const float pair = weight + (partner[column] * partner_factor);
      scales[column] = std::max(scales[column], std::max(std::abs(weight), std::abs(pair)));
    }
  });
  for (float& scale : scales)
    scale = std::max(scale / kGreatestCode, std::numeric_limits<float>::min());
  return scales;
}

// Neighbouring pixels are alike, so the errors of one channel's taps add up. The weights that were
// nearest to a tie are rounded the other way, until their sum is within half a step.
void balance_errors(std::span<float> codes, std::span<float> errors) {
  const float total = std::rint(std::reduce(errors.begin(), errors.end()));
  const float step = total > 0 ? -1 : 1;
  for (auto left = static_cast<int>(std::abs(total)); left > 0; --left) {
    const auto worst =
        step < 0 ? std::ranges::max_element(errors) : std::ranges::min_element(errors);
    codes[worst - errors.begin()] += step;
    *worst += step;
  }
}

}  // namespace

Int8Weights round_to_int8(const Weights& weights, const Choice& choice, bool limits_pairs) {
  const std::vector<float> scales = column_scales(weights, choice, limits_pairs);
  const int64_t width = weights.columns / weights.groups;
  const int64_t tap_stride = weights.depth * weights.columns;
  std::vector<float> mean_error(weights.columns);
  std::vector<float> own(weights.taps);
  std::vector<float> errors(weights.taps);
  Tensor codes = Tensor::make(DType::I8, {weights.rows(), weights.columns}, [&](void* memory) {
    for (int64_t channel = 0; channel < weights.channels(); ++channel) {
      check_cancellation();
      const int64_t row = channel % weights.depth;
      const int64_t first = channel / weights.depth * width;
      const float factor = at_channel(choice.smoothing, channel, 1);
      const float mean = at_channel(choice.mean, channel, 0) / factor;
      const float* from = weights.row(row).data();
      int8_t* to = static_cast<int8_t*>(memory) + (row * weights.columns);
      for (int64_t column = first; column < first + width; ++column) {
        for (int64_t tap = 0; tap < weights.taps; ++tap) {
          const float exact = from[(tap * tap_stride) + column] * factor / scales[column];
          own[tap] = nearest_whole(exact);
          errors[tap] = own[tap] - exact;
        }
        if (weights.taps > 1) balance_errors(own, errors);
        for (int64_t tap = 0; tap < weights.taps; ++tap) {
          to[(tap * tap_stride) + column] = static_cast<int8_t>(own[tap]);
          mean_error[column] += mean * errors[tap] * scales[column];
        }
      }
    }
  });
  if (choice.mean.empty()) mean_error.clear();
  return {std::move(codes),
          Tensor::of(DType::F32, {weights.columns}, {scales.begin(), scales.end()}),
          std::move(mean_error)};
}

}  // namespace tenon::recipe
