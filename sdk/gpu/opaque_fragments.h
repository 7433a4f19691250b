// A subgroup's share of a matrix product, in fragments whose layout the language hides.
#pragma once

#include "tenon/sdk/gpu/shared_tile.h"

namespace tenon::sdk::gpu {

// A kernel can have one.
class OpaqueSums {
 public:
  // The sizes are the subgroup's.
  OpaqueSums(Workgroups& groups, int64_t rows, int64_t columns);

  // Over the whole depth of two packed tiles. `origin` is the subgroup's first line in each.
  void add_product(const SharedTile& left, const SharedTile& right, const Index& origin) const;
  // Stores some of the rows, in whole fragments, `pitch` apart.
  void store(int64_t first_row, int64_t rows, const loop::Intrinsic::Place& to,
             int64_t pitch) const;

 private:
  loop::Value number(int64_t value) const { return b_.literal(DType::I32, value); }
  void load(const char* intrinsic, int64_t fragment, const SharedTile& tile, const Index& element,
            bool by_columns) const;

  loop::Builder& b_;
  const OpaqueFragments& shape_;
  // In fragments.
  int64_t down_;
  int64_t across_;
};

}  // namespace tenon::sdk::gpu
