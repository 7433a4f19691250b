// A layout in time n log n, for blocks of which very many are live together.
#pragma once

#include "tenon/ir/memory_plan.h"

namespace tenon {

// Follows the steps as an allocator would, giving each block the smallest free gap that holds it.
// It does so forwards and backwards, and keeps the smaller layout.
MemoryPlan plan_by_sweeping(std::span<const Block> blocks, const MemoryLimits& limits);

}  // namespace tenon
