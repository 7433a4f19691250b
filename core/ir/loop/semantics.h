// The meaning of each primitive, as the loop IR that computes one element of its result. The
// evaluator, constant folding and every target's fused kernels are all built from it.
#pragma once

#include "tenon/ir/graph.h"
#include "tenon/ir/kernel_builder.h"

namespace tenon {

// Gives an element of a node. Where the predicate is false the index may be out of bounds, and any
// value will do.
using ElementReader =
    std::function<loop::Value(NodeId node, const Index& index, loop::Predicate predicate)>;

// The element of `node` at `index`, under the same contract, with its operands taken from `read`.
// Inputs and constants are for the caller to load; composites must be decomposed first.
loop::Value compute_element(loop::Builder& builder, const Graph& graph, const Node& node,
                            const Index& index, loop::Predicate predicate,
                            const ElementReader& read);

// The position that an index from a tensor names along an axis. One that is out of range fails the
// launch, and stands for 0.
Dim checked_position(loop::Builder& builder, loop::Value index, const Dim& extent,
                     loop::Predicate predicate = {});

// The value that leaves any other as it is under Add, Mul, Min or Max.
Scalar identity_of(Op combiner, DType dtype);

}  // namespace tenon
