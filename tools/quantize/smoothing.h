// Moving the outliers of an input's channels into the weights, or the reverse.
#pragma once

#include "tenon/quantize/statistics.h"
#include "tenon/recipe/layers.h"

namespace tenon::quantize {

// How the layers that read one tensor are rounded.
struct Rounding {
  // If the input is rounded, what is first taken from each channel.
  std::optional<std::vector<float>> input_shifts;
  int64_t weight_bits = 8;
  // The rows of weights that share a scale; 0 for all.
  int64_t block_rows = 0;
};

// What to divide each channel by, so that rounding adds the least noise to the layers' results. It
// is empty if no smoothing gains much.
std::vector<float> choose_smoothing(const ChannelStatistics& input,
                                    const std::vector<recipe::Weights>& readers,
                                    const Rounding& rounding);

}  // namespace tenon::quantize
