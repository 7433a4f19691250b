// Constant folding.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon {

// Evaluates the nodes that depend on no input, unless the result would be far larger than its
// operands or slow to compute, or the results together far larger than the model. It consumes the
// graph, to free each weight as it is replaced.
Graph fold_constants(Graph graph);

}  // namespace tenon
