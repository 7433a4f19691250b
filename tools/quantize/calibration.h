// Watches the layers' inputs over the samples, and fits their quantisation to those.
#pragma once

#include "tenon/quantize/workbench.h"

namespace tenon::quantize {

// For each layer, its quantised forms from the cheapest to the most exact. Float comes after those.
using Options = std::vector<std::vector<recipe::Choice>>;

Options calibrate(const Workbench& bench);

}  // namespace tenon::quantize
