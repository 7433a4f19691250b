// Compiles OpenCL C for a device, through the cache.
#pragma once

#include <string_view>

#include "runtime/device.h"

namespace tenon::opencl {

// `subgroup_size` is the most that any kernel needs, or 0.
Program build_program(const Device& device, std::string_view source, size_t subgroup_size);

}  // namespace tenon::opencl
