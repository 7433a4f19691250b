// The parts of a tiled matrix product: operands in shared memory, and sums in registers.
#pragma once

#include "tenon/sdk/gpu/product_tiling.h"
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

// An operand of the subject, at an index to which its batch is broadcast.
Matrix rows_of(const Job& job, size_t operand, const Index& batch);
Matrix columns_of(const Job& job, size_t operand, const Index& batch);

// Decides `along_depth` by looking at what `read` does. Where that is unclear, it stays as it is.
Matrix oriented(const Job& job, Matrix matrix);

// A matrix of widened F16s at half its depth: each F32 is the bits of two neighbouring depths.
Matrix in_pairs(const Matrix& matrix);

// Part of a matrix in shared memory. Its neighbours are those of the matrix, so that it is written
// and read in vectors.
struct SharedTile {
  static SharedTile left(const Tile& tile, int64_t depth, bool along_depth);
  static SharedTile right(const Tile& tile, int64_t depth, bool along_depth);

  int64_t lines = 1;
  int64_t depth = 1;
  bool along_depth = true;
  // So many neighbouring lines belong to one thread.
  int64_t block = 1;
  // From one line to the next, or else from one depth to the next.
  int64_t stride = 1;
  loop::BufferId buffer = 0;
  Dim offset;

  int64_t size() const { return stride * (along_depth ? lines : depth); }
  SharedTile at(loop::BufferId in, const Dim& start) const;
  Dim position(const Dim& line, const Dim& k) const;
};

// Copies tiles of a matrix to shared memory, with zeros beyond its edges. The two halves of a copy
// are apart so that the wait for memory can overlap with other work.
class TileCopy {
 public:
  TileCopy(Workgroups& groups, Matrix matrix, const SharedTile& tile);

  void fetch(const Dim& first_line, const Dim& first_k) const;
  // To the place that is `shift` past the tile's own.
  void commit(const Dim& shift = 0) const;

 private:
  // One of a thread's vectors.
  struct Piece {
    // Of its first element.
    Dim line;
    Dim k;
    Dim position;
    loop::Value exists;
  };
  Piece piece(int64_t number) const;

  Workgroups& groups_;
  Matrix matrix_;
  SharedTile tile_;
  int64_t width_;
  int64_t pieces_;
  Registers fetched_;
};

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

  // `are_pairs` if the operands are `in_pairs`, which needs fragments.
  void add_product(const SharedTile& left, const SharedTile& right, bool are_pairs = false) const;

  using Visit = std::function<void(const Index&, loop::Value)>;
  // Visits the sums that lie in a matrix of `extents`, where the tile starts at `origin`.
  void for_each(const Index& origin, const Shape& extents, const Visit& visit) const;
  // The same for a tile of several slices, whose sums are first added up in `shared`. That must be
  // free, and have room for one row of each thread's sums.
  void for_each_total(loop::BufferId shared, int64_t room, const Index& origin,
                      const Shape& extents, const Visit& visit) const;

 private:
  void add_fragments(const SharedTile& left, const SharedTile& right, DType factor) const;
  void visit_block(const Index& at, const Shape& extents, const std::vector<loop::Value>& sums,
                   const Visit& visit) const;

  Workgroups& groups_;
  Tile tile_;
  // The thread's place among those that share the tile.
  Dim slice_;
  Dim down_;
  Dim across_;
  Registers sums_;
};

}  // namespace tenon::sdk::gpu
