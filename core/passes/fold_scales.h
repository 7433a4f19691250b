// Folds batch norm, and other constant scales and shifts, into weights and biases.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon {

// Turns a Conv or MatMul that is scaled and shifted by constants into one with scaled weights, and
// at most one Add. The scaling of the weights is left for fold_constants to evaluate.
//
// That moves a result by the rounding of its sum. So it is not done where the weights look designed
// or the result reaches a step (ir/exactness.h), nor where a shift cancels a much larger one.
Graph fold_scales(const Graph& graph);

}  // namespace tenon
