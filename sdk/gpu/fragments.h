// A subgroup's share of a matrix product, in the registers of the device's matrix unit.
#pragma once

#include "tenon/sdk/gpu/sums.h"

namespace tenon::sdk::gpu {

// The registers of a factor's fragments at one depth, line after line.
using Fragments = std::vector<loop::Value>;

// The fragments of `lines` lines of a packed tile, at the `slice`-th of the unit's depths.
Fragments load_fragments(Workgroups& groups, const FragmentLayout& layout, const SharedTile& tile,
                         const Dim& first_line, int64_t lines, int64_t slice);

// A thread's sums lie where some rows meet some columns.
class FragmentSums {
 public:
  // The sizes are the subgroup's.
  FragmentSums(Workgroups& groups, DType factor, int64_t rows, int64_t columns);

  int64_t thread_rows() const { return std::ssize(rows_); }
  int64_t thread_columns() const { return std::ssize(columns_); }
  // Where in the subgroup's share the thread's i-th row and j-th column are.
  Dim row(int64_t i) const { return origin_[0] + rows_[i]; }
  Dim column(int64_t j) const { return origin_[1] + columns_[j]; }
  loop::Value get(int64_t i, int64_t j) const { return sums_[(i * thread_columns()) + j]; }
  void set(int64_t i, int64_t j, loop::Value value) const {
    sums_.set((i * thread_columns()) + j, value);
  }

  // `right` may be for only some of the columns.
  void add_product(const Fragments& left, const Fragments& right, int64_t first_column = 0) const;
  // Loads the right factor a few columns at a time, which takes fewer registers.
  void add_product(const Fragments& left, const SharedTile& right, int64_t slice) const;

  // Combines a value of each thread that has the same rows.
  using Combine = std::function<loop::Value(loop::Value, loop::Value)>;
  loop::Value across_row(loop::Value value, const Combine& combine) const;
  // The sums, rounded, as a left factor's fragments at the `slice`-th of the unit's depths.
  Fragments as_left_factor(int64_t slice) const;

  // Visits the sums that lie in a matrix of `extents`, where the share starts at `origin`.
  void for_each(const Index& origin, const Shape& extents, const VisitSum& visit) const;

 private:
  // In `sums_`, of the sum that lies so far from the thread's first.
  int64_t slot(int64_t row, int64_t column) const;

  Workgroups& groups_;
  const MatrixUnit& unit_;
  DType factor_;
  int64_t share_rows_;
  int64_t share_columns_;
  // Of the thread's first sum, and of its rows and columns from there.
  Index origin_;
  Ints rows_;
  Ints columns_;
  Registers sums_;
};

}  // namespace tenon::sdk::gpu
