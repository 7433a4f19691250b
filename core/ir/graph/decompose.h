// The meaning of each composite.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon {

// Spells a composite out beside it, in simpler operations. Some of those may be composites too.
Value decompose(Value composite);

// Decomposes, to any depth, every composite that `keep` does not want.
Graph decompose_all(const Graph& graph, const std::function<bool(Value)>& keep);

}  // namespace tenon
