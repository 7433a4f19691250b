// Sizes at which a model can run, for whoever must make up its inputs.
#pragma once

#include "tenon/ir/walk.h"

namespace tenon {

// The Require and SetDim nodes outside all loops and branches that need only the inputs' dims.
std::vector<NodeId> prologue_of(const Graph& graph);

// A value for each dim that no barrier sets: that in `given`, or its typical or largest one, unless
// the prologue then refuses. If a search finds no better, some requirement may remain unmet.
DimValues sample_sizes(const Graph& graph, const DimValues& given = {});

}  // namespace tenon
