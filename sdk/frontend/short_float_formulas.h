// Formulas that a model spells out on 16-bit floats, such as a norm. Their squares and sums would
// overflow, so they are computed in float32 from end to end, on every target.
#pragma once

#include <set>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

// `seams` are the casts that the importer put around a formula's powers, roots and reductions.
// They are moved outwards, over the elementwise arithmetic on either side. Any other cast rounds.
Graph widen_formulas(const Graph& graph, const std::set<NodeId>& seams);

}  // namespace tenon::frontend
