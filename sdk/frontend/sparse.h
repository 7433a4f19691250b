// Sparse matrices: constants that stay sparse, and those that a run is given.
#pragma once

#include <optional>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

// In compressed rows. Row i has the entries from starts[i] up to starts[i + 1]. Entries at one
// place add up. The integers are I32 or I64.
struct SparseMatrix {
  Value values;
  Value columns;
  Value starts;
};

// Both are named composites. An index that is out of range is an error in the run.
//
// By `dense` [depth, n], as "tenon.sparse_matmul". Only the entries are multiplied, so an infinity
// in `dense` reaches only the rows that have one at its depth.
Value sparse_matmul(const SparseMatrix& matrix, Value dense);
// Of a matrix with so many columns, as "tenon.sparse_transpose". Each row comes sorted.
SparseMatrix sparse_transpose(const SparseMatrix& matrix, const Dim& columns);

// Zeros but for `values`, at the I64 row-major `positions`.
Tensor dense_tensor(const Tensor& values, const Tensor& positions, const Ints& shape);
// The same for a matrix whose positions rise, as an encoding, so that it is stored as it is given.
Value sparse_constant(Graph& graph, const Tensor& values, const Tensor& positions,
                      const Ints& shape);
// The product of two matrices by its entries, if one is such a constant or its transpose, and is
// the left one or is too large to decode.
std::optional<Value> product_by_entries(Value left, Value right);
// Replaces each such constant that only matmuls have on their right by a dense Constant, in which
// a target that skips zeros finds them again.
Graph with_sparse_weights_spelled_out(const Graph& graph);

}  // namespace tenon::frontend
