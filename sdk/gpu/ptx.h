// The GPUs that PTX describes, for the plugins that compile to it.
#pragma once

#include <set>

#include "tenon/ir/kernel.h"
#include "tenon/ir/wire.h"
#include "tenon/sdk/gpu/limits.h"

namespace tenon::sdk::ptx {

// The first with mma.sync, ldmatrix, cp.async, and more shared memory.
inline constexpr int kTensorCoreCapability = 80;
// An A100's, for a GPU that is not at hand.
inline constexpr int kUsualMultiprocessors = 108;

// Those of every GPU, which are enough to claim nodes.
gpu::Limits limits_of(const wire::Target& target);
// For code that must run on each of these compute capabilities and on later ones. It also reads the
// attribute `tf32`.
gpu::Limits limits_of(const wire::Target& target, const std::set<int>& capabilities,
                      int multiprocessors = kUsualMultiprocessors);

// A kernel's code may declare 48 KiB. One that needs more gets it all from its launch.
int64_t dynamic_shared_bytes(const loop::Kernel& kernel);

}  // namespace tenon::sdk::ptx
