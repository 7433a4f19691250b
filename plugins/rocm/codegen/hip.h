// Kernels as HIP source that needs no header and no device library.
#pragma once

#include <span>
#include <string>

#include "codegen/matrix_cores.h"
#include "tenon/ir/kernel.h"

namespace tenon::rocm {

// The same source serves wavefronts of 32 and of 64, if no shuffle reaches past the smaller.
std::string print_hip(std::span<const loop::Kernel> kernels, const MatrixCores& cores);

}  // namespace tenon::rocm
