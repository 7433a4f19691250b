// Matmuls and convolutions of dequantised 8-bit tensors, as sums of products of the integers.
//
// Neighbours along the depth are packed into 32-bit words, four bytes or two 16-bit integers in
// each. The matrix-product template then runs over words, with a dot product as its step.
#pragma once

#include "tenon/ir/graph.h"
#include "tenon/sdk/cpu/machine.h"

namespace tenon::cpu {

// Makes each such product one of I32 whose words can be read from memory, and scales its result.
Graph lower_integer_products(const Graph& graph, const Machine& machine);

// How many elements of a MatMul's or a Conv's operands share a word: 1, 2 or 4.
int64_t integers_per_word(const Graph& graph, const Node& product);

// [..., depth, columns] of I8 or I16, as the I32 [... * depth / per_word, columns].
Tensor pack_words(const Tensor& weights, int64_t columns);

}  // namespace tenon::cpu
