// The right operand of a matrix product, packed into panels.
#pragma once

#include "tenon/ir/tensor.h"
#include "tenon/sdk/cpu/gemm_tiling.h"

namespace tenon::cpu {

// A right operand that is known while compiling. Element [batch, depth, column], with the first two
// flattened, is at batch * batch_stride + depth * depth_stride + column. Its type may be narrower
// than the product's.
struct GemmWeights {
  Tensor tensor;
  int64_t batch_stride = 0;
  int64_t depth_stride = 0;
};

// Panels lie in the order in which a task reads them, so the next to prefetch always follows.
class PanelLayout {
 public:
  PanelLayout(const GemmShape& shape, const GemmTiling& tiling);

  // Of the panel that is `panel` after `first_panel`, which starts a block.
  Dim offset(const Dim& batch, const Dim& first_panel, const Dim& chunk, const Dim& panel) const;
  Dim offset(const Dim& batch, const Dim& chunk, const Dim& panel) const;
  Dim size(const Dim& batches) const { return batches * panels * chunks * panel_size; }

  Tensor pack(const GemmWeights& weights, int64_t batches) const;

  const int64_t columns;
  const Dim panels;
  const Dim chunks;
  // Of one chunk of a panel, in elements.
  const int64_t panel_size;

 private:
  const GemmShape& shape_;
  int64_t block_panels_;
};

}  // namespace tenon::cpu
