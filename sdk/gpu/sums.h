// A tile of a matrix product in the registers of threads that each multiply on their own.
#pragma once

#include "tenon/sdk/gpu/shared_tile.h"

namespace tenon::sdk::gpu {

// Takes a sum and its row and column, where the predicate holds.
using VisitSum = std::function<void(const Index&, loop::Value, loop::Predicate)>;

// Visits those of a run of neighbours in a row, from `at`, that lie in a matrix of `extents`.
void visit_run(loop::Builder& builder, const Index& at, const Shape& extents,
               const std::vector<loop::Value>& sums, const VisitSum& visit);

// A thread's share of a tile of sums. It is made of blocks of up to 4 by 4, spread out so that
// neighbouring threads read neighbouring vectors.
class Sums {
 public:
  Sums(Workgroups& groups, DType dtype, const Tile& tile);

  // Where in the tile the thread's i-th row and j-th column are.
  Dim row(const Dim& i) const;
  Dim column(const Dim& j) const;
  loop::Value get(int64_t i, int64_t j) const { return sums_[(i * tile_.thread_columns) + j]; }
  void set(int64_t i, int64_t j, loop::Value value) const {
    sums_.set((i * tile_.thread_columns) + j, value);
  }

  void add_product(const SharedTile& left, const SharedTile& right,
                   Words words = Words::None) const;

  // Visits the sums that lie in a matrix of `extents`, where the tile starts at `origin`.
  void for_each(const Index& origin, const Shape& extents, const VisitSum& visit) const;
  // The same for a tile of several slices, whose sums are first added up in `shared`. That must be
  // free, and have room for one row of each thread's sums.
  void for_each_total(loop::BufferId shared, int64_t room, const Index& origin,
                      const Shape& extents, const VisitSum& visit) const;

 private:
  Workgroups& groups_;
  Tile tile_;
  // The thread's place among those that share the tile.
  Dim slice_;
  Dim down_;
  Dim across_;
  Registers sums_;
};

}  // namespace tenon::sdk::gpu
