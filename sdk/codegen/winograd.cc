#include "tenon/sdk/winograd.h"

#include "tenon/ir/exactness.h"

namespace tenon::sdk {
namespace {

// A filter of zeros ignores everything, and gives exact zeros.
bool ignores_part_of_its_window(const Tensor& weights, int64_t filter) {
  constexpr int64_t kTaps = 9;
  constexpr unsigned kEveryTap = (1U << kTaps) - 1;
  const int64_t channels = weights.shape()[2];
  const int64_t filters = weights.shape()[3];
  const std::span<const float> elements = weights.elements<float>();
  unsigned taps_used = 0;
  int64_t channels_used = 0;
  for (int64_t channel = 0; channel < channels; ++channel) {
    bool is_used = false;
    for (int64_t tap = 0; tap < kTaps && !(is_used && taps_used == kEveryTap); ++tap) {
      if (elements[((tap * channels + channel) * filters) + filter] == 0) continue;
      is_used = true;
      taps_used |= 1U << tap;
    }
    channels_used += is_used ? 1 : 0;
    if (taps_used == kEveryTap && 4 * channels_used > channels) return false;
  }
  return channels_used > 0;
}

}  // namespace

bool has_trained_filters(const Tensor& weights) {
  for (int64_t filter = 0; filter < weights.shape()[3]; ++filter) {
    if (ignores_part_of_its_window(weights, filter)) return false;
  }
  return !has_designed_filter(weights);
}

}  // namespace tenon::sdk
