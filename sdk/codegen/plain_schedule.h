// A kernel for every operation, as the plainest loops: where a new target starts.
#pragma once

#include <functional>

#include "tenon/ir/wire.h"
#include "tenon/sdk/custom_kernel.h"
#include "tenon/sdk/scheduler.h"

namespace tenon::sdk {

struct PlainLoops {
  // Above 1, the loop over a result's last axis is made of vectors this wide.
  int64_t lanes = 1;
  // Applied to each kernel. It must keep the order of the parameters.
  std::function<loop::Kernel(loop::Kernel)> lower = std::identity();
  // For the intrinsics of tensorized kernels.
  CallWriter write_call;
};

// Fuses the region, and writes one kernel for each group, or for each operand of a Concat that has
// very many. Each is launched once, on one thread, and needs no scratch memory.
ProgramBuilder schedule_plainly(const Graph& region, const wire::BuildOptions& options,
                                const PlainLoops& loops = {}, const TemplateEdit& edit = {});

}  // namespace tenon::sdk
