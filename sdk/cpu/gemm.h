// The matrix-product template, which matmuls and convolutions share.
#pragma once

#include "tenon/sdk/cpu/gemm_panels.h"
#include "tenon/sdk/kernel_writer.h"

namespace tenon::cpu {

struct GemmOperands {
  // These broadcast to the product's batch. The functions below are given indices into them.
  Shape left_batch;
  Shape right_batch;

  std::function<loop::Value(const Index& batch, const Dim& row, const Index& depth)> left;
  // Whether the left operand is copied before it is used, because it is not plain memory. The depth
  // must then be one loop.
  bool stage_left = false;

  // Weights are packed while compiling. Otherwise what `right` gives is packed in each run.
  std::optional<GemmWeights> weights;
  std::function<loop::Value(const Index& batch, const Index& depth, const Dim& column,
                            loop::Predicate)>
      right;
  // Whether its memory runs along the depth, which must then be one loop.
  bool right_is_transposed = false;

  std::function<void(const Index& batch, const Dim& row, const Dim& column, loop::Value,
                     loop::Predicate)>
      result;

  // Whether the product is part of a task that the caller has opened. Its tiling must then pack
  // nothing ahead.
  bool is_within_task = false;
};

// Leaves the product in the writer, after launching any kernels that pack its operands.
void write_gemm(sdk::KernelWriter& writer, const GemmShape& shape, const GemmTiling& tiling,
                const GemmOperands& operands);

}  // namespace tenon::cpu
