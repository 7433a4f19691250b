// What a GPU kernel uses of a device.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "tenon/ir/kernel.h"
#include "tenon/sdk/gpu/limits.h"

namespace tenon::sdk::gpu {

// Whether the kernel holds a Require. If so it takes one more buffer after its parameters: a 32-bit
// flag that its loader owns and zeroes. A thread whose condition is false sets it atomically and
// goes on, within bounds; the loader then fails the run with "index out of range".
bool has_fault_flag(const loop::Kernel& kernel);

// Of the kernel's buffers and values: what decides the features that it needs of a device.
std::set<DType> dtypes_of(const loop::Kernel& kernel);

bool has_shuffles(const loop::Kernel& kernel);
// Whether it has those, or an intrinsic that several threads do together.
bool relies_on_subgroups(const loop::Kernel& kernel);
bool divides_or_takes_roots(const loop::Kernel& kernel, DType dtype);
// The same as a formula, for a kernel that is not yet legal.
Dim loop_iterations_by_dims(const loop::Kernel& kernel);
bool has_open_dims(const loop::Kernel& kernel);
int64_t shared_bytes(const loop::Kernel& kernel);
// Of a shared buffer, rounded up so that the next one can be accessed in vectors.
int64_t aligned_bytes(const loop::Buffer& buffer);
// Whether one of the kernels has a buffer or a value of the type.
bool uses(const std::vector<loop::Kernel>& kernels, DType dtype);
bool calls(std::span<const loop::Kernel> kernels, std::string_view intrinsic);
// The most that one thread can run. The test that ends a loop counts as one.
int64_t loop_iterations(const loop::Kernel& kernel);

// Each of these says what is past the limits, if anything is.
std::optional<std::string> excess_of(const loop::Kernel& kernel, const Limits& limits);
std::optional<std::string> excess_of(DType dtype, const Limits& limits);
// For a tensor in memory.
std::optional<std::string> excess_of(const TensorType& type, const Limits& limits);

}  // namespace tenon::sdk::gpu
