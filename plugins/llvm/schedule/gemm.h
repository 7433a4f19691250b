// The matrix-product template, which matmuls and convolutions share.
#pragma once

#include "schedule/gemm_tiling.h"
#include "tenon/sdk/kernel_writer.h"

namespace tenon::cpu {

// A right operand that is known while compiling. Element [batch, depth, column], with the first two
// flattened, is at batch * batch_stride + depth * depth_stride + column. Its type may be narrower
// than the product's.
struct GemmWeights {
  Tensor tensor;
  // It broadcasts to the product's batch.
  Shape batch;
  int64_t batch_stride = 0;
  int64_t depth_stride = 0;
};

struct GemmOperands {
  std::function<loop::Value(const Index& batch, const Dim& row, const Index& depth)> left;
  // Whether a task first copies its rows of the left operand, which is not plain memory. The depth
  // must then be one loop.
  bool stage_left = false;

  // Weights are packed while compiling. Otherwise each task packs what `right` gives.
  std::optional<GemmWeights> weights;
  std::function<loop::Value(const Index& batch, const Index& depth, const Dim& column,
                            loop::Predicate)>
      right;

  std::function<void(const Index& batch, const Dim& row, const Dim& column, loop::Value,
                     loop::Predicate)>
      result;
};

void write_gemm(sdk::KernelWriter& writer, const GemmShape& shape, const GemmTiling& tiling,
                const GemmOperands& operands);

}  // namespace tenon::cpu
