// CUDA C, for the SDK's printer. It includes no header.
#pragma once

#include <string_view>

#include "tenon/ir/kernel.h"
#include "tenon/sdk/printer/dialect.h"

namespace tenon::cuda {

// The most that a kernel's code may declare. A kernel that needs more gets it all from its launch.
inline constexpr int64_t kStaticSharedBytes = int64_t{48} << 10;
int64_t dynamic_shared_bytes(const loop::Kernel& kernel);

sdk::Dialect dialect_for(const loop::Kernel& kernel);

// Must stand before all kernels.
std::string launch_prelude();
// Must stand before kernels that convert float16.
std::string_view float16_prelude();

}  // namespace tenon::cuda
