// 16-bit floats are stored as they are, and computed on as F32.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon {

// Whether the node is elementwise arithmetic on 16-bit floats, or moves them, that could as
// well take and give F32. A cast or a step (exactness.h) is not: it needs the rounded value.
bool passes_on_float32(const Graph& graph, const Node& node);

// Puts casts around all arithmetic on 16-bit floats, as a target must before it writes kernels.
// Operations that fusion will join pass F32 between them, so no wide tensor is added to memory.
Graph lower_short_floats(const Graph& graph);

}  // namespace tenon
