#include "tenon/sdk/cpu/gemm_panels.h"

#include <algorithm>
#include <cstring>

namespace tenon::cpu {

PanelLayout::PanelLayout(const GemmShape& shape, const GemmTiling& tiling)
    : columns(tiling.panel_columns()),
      panels(ceil_div(shape.columns, columns)),
      chunks(max(ceil_div(shape.depth[0], tiling.depth_chunk), 1)),
      panel_size(tiling.depth_chunk * element_count(std::span(shape.depth).subspan(1)).constant() *
                 columns),
      shape_(shape),
      block_panels_(tiling.block_panels) {}

Dim PanelLayout::offset(const Dim& batch, const Dim& first_panel, const Dim& chunk,
                        const Dim& panel) const {
  const Dim block_panels = min(panels - first_panel, block_panels_);
  return ((batch * panels + first_panel) * chunks + chunk * block_panels + panel) * panel_size;
}

Dim PanelLayout::offset(const Dim& batch, const Dim& chunk, const Dim& panel) const {
  const Dim within = mod(panel, block_panels_);
  return offset(batch, panel - within, chunk, within);
}

Tensor PanelLayout::pack(const GemmWeights& weights, int64_t batches) const {
  const int64_t element = size_of(weights.tensor.dtype());
  const int64_t chunk_depth = panel_size / columns;
  const int64_t depth = element_count(shape_.depth).constant();
  const int64_t total = size(batches).constant();
  return Tensor::make(weights.tensor.dtype(), {total}, [&](void* memory) {
    std::memset(memory, 0, total * element);
    for (int64_t i = 0; i < total / panel_size; ++i) {
      const Ints at = to_ints(unflatten_index(i, Shape{batches, chunks, panels}));
      const auto [batch, chunk, panel] = std::tie(at[0], at[1], at[2]);
      std::byte* to =
          static_cast<std::byte*>(memory) + (offset(batch, chunk, panel).constant() * element);
      const int64_t width = std::min(columns, shape_.columns.constant() - (panel * columns));
      for (int64_t k = chunk * chunk_depth; k < std::min(depth, (chunk + 1) * chunk_depth); ++k) {
        const int64_t from =
            (batch * weights.batch_stride) + (k * weights.depth_stride) + (panel * columns);
        std::memcpy(to, &weights.tensor.bytes()[from * element], width * element);
        to += columns * element;
      }
    }
  });
}

}  // namespace tenon::cpu
