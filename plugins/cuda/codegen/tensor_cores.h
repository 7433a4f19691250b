// What GPUs have from sm_80 on: mma.sync, ldmatrix, cp.async, and more shared memory.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tenon::cuda {

// For the Dialect, with those of asynchronous copies.
std::map<std::string, std::string> tensor_core_intrinsics();
// Must stand before kernels that hold those, or have dynamic shared memory.
std::string_view tensor_core_prelude();

}  // namespace tenon::cuda
