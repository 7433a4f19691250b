// What a GPU kernel uses of a device.
#pragma once

#include <optional>
#include <string>

#include "tenon/ir/kernel.h"
#include "tenon/sdk/gpu/limits.h"

namespace tenon::sdk::gpu {

int64_t shared_bytes(const loop::Kernel& kernel);
// Whether one of the kernels has a buffer or a value of the type.
bool uses(const std::vector<loop::Kernel>& kernels, DType dtype);
// The most that one thread can run. The test that ends a loop counts as one.
int64_t loop_iterations(const loop::Kernel& kernel);

// Each of these says what is past the limits, if anything is.
std::optional<std::string> excess_of(const loop::Kernel& kernel, const Limits& limits);
std::optional<std::string> excess_of(DType dtype, const Limits& limits);
// For a tensor in memory.
std::optional<std::string> excess_of(const TensorType& type, const Limits& limits);

}  // namespace tenon::sdk::gpu
