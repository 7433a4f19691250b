#include "tenon/sdk/gpu/opaque_fragments.h"

namespace tenon::sdk::gpu {

OpaqueSums::OpaqueSums(Workgroups& groups, int64_t rows, int64_t columns)
    : b_(groups.b),
      shape_(groups.limits.matrix_unit.opaque),
      down_(rows / shape_.rows),
      across_(columns / shape_.columns) {
  b_.intrinsic(kHoldFragments, {}, {number(down_), number(across_), number(down_ * across_)});
  for (int64_t i = 0; i < down_ * across_; ++i) {
    b_.intrinsic(kClearSums, {}, {number(i)}, shape_.threads);
  }
}

void OpaqueSums::load(const char* intrinsic, int64_t fragment, const SharedTile& tile,
                      const Index& element, bool by_columns) const {
  b_.intrinsic(
      intrinsic, {},
      {number(fragment), number(tile.pitch()), b_.literal(DType::Bool, int64_t{by_columns})},
      shape_.threads, {{tile.buffer, tile.position(b_, element[0], element[1])}});
}

void OpaqueSums::add_product(const SharedTile& left, const SharedTile& right,
                             const Index& origin) const {
  for (int64_t k = 0; k < left.depth; k += shape_.depth) {
    for (int64_t i = 0; i < down_; ++i) {
      load(kLoadLeft, i, left, {origin[0] + (i * shape_.rows), k}, !left.along_depth);
    }
    for (int64_t j = 0; j < across_; ++j) {
      load(kLoadRight, j, right, {origin[1] + (j * shape_.columns), k}, right.along_depth);
      for (int64_t i = 0; i < down_; ++i) {
        b_.intrinsic(kAddProduct, {}, {number(i), number(j), number((i * across_) + j)},
                     shape_.threads);
      }
    }
  }
}

void OpaqueSums::store(int64_t first_row, int64_t rows, const loop::Intrinsic::Place& to,
                       int64_t pitch) const {
  for (int64_t row = 0; row < rows; row += shape_.rows) {
    const int64_t first = (first_row + row) / shape_.rows * across_;
    for (int64_t j = 0; j < across_; ++j) {
      b_.intrinsic(kStoreSums, {}, {number(first + j), number(pitch)}, shape_.threads,
                   {{to.buffer, to.index + (row * pitch) + (j * shape_.columns)}});
    }
  }
}

}  // namespace tenon::sdk::gpu
