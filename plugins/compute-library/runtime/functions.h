// The library's function for each call.
#pragma once

#include <arm_compute/runtime/IFunction.h>
#include <arm_compute/runtime/IMemoryManager.h>

#include <deque>
#include <memory>

#include "runtime/buffer.h"

namespace tenon::compute_library {

// The library's vector code keeps a NaN through a maximum. The scalar code for a row's last few
// elements does not.
inline constexpr int64_t kFloatLanes = 4;

// Holds the scratch memory that a session's functions share.
using Workspace = std::shared_ptr<arm_compute::IMemoryManager>;

// Such a function never clamps, since its guard needs the plain results.
bool is_winograd(const arm_compute::IFunction& function);
// Whether any other function for the call also clamps its result.
bool fuses_clamp(const sdk::LibraryCall& call);

// `buffers` has one for each operand. The function packs its weights when it first runs.
std::unique_ptr<arm_compute::IFunction> configure_function(const sdk::LibraryCall& call,
                                                           std::deque<Buffer>& buffers,
                                                           const Workspace& workspace);

}  // namespace tenon::compute_library
