// Timing trials on the first held-out sample.
#pragma once

#include <array>

#include "tenon/quantize/workbench.h"

namespace tenon::quantize {

// For each layer, whether its kernels clearly take longer in `quantized`.
std::vector<bool> find_slower_layers(const Workbench& bench, Trial& exact, Trial& quantized);

// The median seconds of a run of each, in turns.
std::array<double, 2> time_both(const Workbench& bench, Trial& first, Trial& second);

}  // namespace tenon::quantize
