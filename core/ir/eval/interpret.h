// The reference interpreter for kernels.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tenon/ir/kernel.h"

namespace tenon::loop {

// Verifies the kernel and runs it on this thread. `inputs` and `outputs` are its parameters of
// those scopes and `dims` the values of its dims, each in the kernel's order. A failed Require, an
// access out of bounds, and a value outside its symbol's range are errors.
void interpret(const Kernel& kernel, const std::vector<std::span<const std::byte>>& inputs,
               const std::vector<std::span<std::byte>>& outputs, const Ints& dims = {});

}  // namespace tenon::loop
