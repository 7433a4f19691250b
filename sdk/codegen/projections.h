#pragma once

#include "tenon/ir/graph.h"

namespace tenon::sdk {

// Where an attention's queries, keys or values are projections of one tensor by constant weights,
// makes those one wider product, which the attention reads in slices.
Graph merge_projections(const Graph& graph);

}  // namespace tenon::sdk
