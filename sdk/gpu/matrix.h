// The operands of a matrix product, wherever their elements come from.
#pragma once

#include "tenon/sdk/gpu/workgroups.h"

namespace tenon::sdk::gpu {

// One operand of a product. Its lines are the result's rows, or the result's columns.
struct Matrix {
  Dim lines;
  Dim depth;
  // Whether neighbours in memory are in one line.
  bool along_depth = true;
  // Where the predicate is false, any value will do.
  std::function<loop::Value(KernelWriter&, const Dim& line, const Dim& k, loop::Predicate)> read;
};

// What the node's first `count` operands all were before they were widened; else its own type.
DType factors_of(const Graph& graph, const Node& node, size_t count);

// An operand of the subject, at an index to which its batch is broadcast.
Matrix rows_of(const Job& job, size_t operand, const Index& batch);
Matrix columns_of(const Job& job, size_t operand, const Index& batch);

// Decides `along_depth` by looking at what `read` does. Where that is unclear, it stays as it is.
Matrix oriented(const Job& job, Matrix matrix);

}  // namespace tenon::sdk::gpu
