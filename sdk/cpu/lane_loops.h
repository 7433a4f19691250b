// For a target whose own compiler finds the vectors, such as a C compiler.
#pragma once

#include "tenon/ir/kernel.h"

namespace tenon::cpu {

// The same kernel without vector loops. Each becomes a series of short serial loops over its lanes,
// none of which holds a loop, a branch, or two lanes that depend on each other. What is the same in
// all lanes stands between those loops. Prefetches are dropped, and parameters keep their order.
// The loops are of the `kind` Serial or Unrolled.
loop::Kernel with_lane_loops(const loop::Kernel& kernel,
                             loop::LoopKind kind = loop::LoopKind::Serial);

}  // namespace tenon::cpu
