// CUDA C, for the SDK's printer. It includes no header.
#pragma once

#include <string_view>

#include "tenon/ir/kernel.h"
#include "tenon/sdk/printer/dialect.h"

namespace tenon::cuda {

sdk::Dialect dialect_for(const loop::Kernel& kernel);

// Must stand before all kernels.
std::string launch_prelude();
// Must stand before kernels that convert float16.
std::string_view float16_prelude();

}  // namespace tenon::cuda
