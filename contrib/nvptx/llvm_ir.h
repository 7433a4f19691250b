// Legal GPU kernels as the text of an LLVM module. Text spares the build LLVM's C++ headers, and a
// newer LLVM upgrades it as it reads.
#pragma once

#include <string>
#include <vector>

#include "tenon/ir/kernel.h"

namespace tenon::nvptx {

// The kernels have the names and the parameters that sdk/kernel_images.h gives them.
std::string print_module(const std::vector<loop::Kernel>& kernels);

}  // namespace tenon::nvptx
