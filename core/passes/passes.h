// The built-in passes.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon {

// Applies local identities. They hold for infinities and NaN, but x + 0 keeps the sign of a zero.
Graph simplify(const Graph& graph);

// Keeps the first of all nodes that compute the same thing, and of all constants of the same bits.
Graph merge_duplicates(const Graph& graph);

// Evaluates the nodes that depend on no input, unless the result would be far larger than its
// operands or slow to compute, or the results together far larger than the model. It consumes the
// graph, to free each weight as it is replaced.
Graph fold_constants(Graph graph);

// Turns a Conv or MatMul that is scaled and shifted by constants, as by a batch norm, into one with
// scaled weights, and at most one Add. The scaling of the weights is left for fold_constants.
//
// That moves a result by the rounding of its sum. So it is not done where the weights look designed
// or the result reaches a step (ir/exactness.h), nor where a shift cancels a much larger one.
Graph fold_scales(const Graph& graph);

// Replaces x == x by true where x is provably finite. Exporters put that check between the softmax
// and the values of attention, and a model that takes only tokens often cannot overflow at all.
Graph remove_nan_checks(const Graph& graph);

// These four find a composite where a model writes out its formula.
// The erf and tanh forms, however their products and sums are arranged.
Graph recognize_gelu(const Graph& graph);
// The scale and the bias stay as elementwise nodes.
Graph recognize_layer_norm(const Graph& graph);
// Only the form that subtracts the maximum: the other overflows where Softmax does not.
Graph recognize_softmax(const Graph& graph);
// The scale may be on the scores, the queries or the keys. A mask must be added to the scores.
Graph recognize_attention(const Graph& graph);

// Writes the instance and group norms of channels-last images as sums over their pixels. As layer
// norms, they would need the image transposed there and back.
Graph spell_out_image_norms(const Graph& graph);

// Moves transposes past the operations that work in any order of axes, wherever that leaves no more
// elements to transpose than before.
Graph sink_transposes(const Graph& graph);

}  // namespace tenon
