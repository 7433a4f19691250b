#include "tenon/sdk/gpu/sums.h"

#include <algorithm>

namespace tenon::sdk::gpu {
namespace {

// The place of the i-th of a thread's `count` lines, as one of `threads` threads.
Dim spread(const Dim& i, int64_t count, const Dim& thread, int64_t threads) {
  const int64_t block = std::min(count, Tile::kBlock);
  return (floor_div(i, block) * threads + thread) * block + mod(i, block);
}

}  // namespace

// A predicate rather than a branch lets the loads of all a thread's epilogues start together.
void visit_run(loop::Builder& builder, const Index& at, const Shape& extents,
               const std::vector<loop::Value>& sums, const VisitSum& visit) {
  const bool straddles = mod(extents[1], std::ssize(sums)) != 0;
  for (int64_t j = 0; j < std::ssize(sums); ++j) {
    visit({at[0], at[1] + j}, sums[j],
          builder.both(builder.less(at[0], extents[0]),
                       builder.less(at[1] + (straddles ? j : 0), extents[1])));
  }
}

Sums::Sums(Workgroups& groups, DType dtype, const Tile& tile)
    : groups_(groups),
      tile_(tile),
      slice_(floor_div(groups.thread, tile.threads_in_slice())),
      sums_(groups.b, dtype, tile.thread_rows * tile.thread_columns, 0.0) {
  const Dim thread = mod(groups.thread, tile.threads_in_slice());
  down_ = floor_div(thread, tile.threads_across());
  across_ = mod(thread, tile.threads_across());
}

Dim Sums::row(const Dim& i) const {
  return spread(i, tile_.thread_rows, down_, tile_.rows / tile_.thread_rows);
}

Dim Sums::column(const Dim& j) const {
  return spread(j, tile_.thread_columns, across_, tile_.threads_across());
}

void Sums::add_product(const SharedTile& left, const SharedTile& right, Words words) const {
  constexpr int64_t kMostUnrolledProducts = 1024;
  // A compiler may load all the factors first.
  constexpr int64_t kMostUnrolledFactors = 256;
  loop::Builder& b = groups_.b;
  const int64_t depth = left.depth / tile_.slices;
  const int64_t width = vector_width(depth);
  const bool unrolls = depth * tile_.thread_rows * tile_.thread_columns <= kMostUnrolledProducts &&
                       depth * (tile_.thread_rows + tile_.thread_columns) <= kMostUnrolledFactors;
  const auto kind = unrolls ? loop::LoopKind::Unrolled : loop::LoopKind::Serial;
  b.loop(kind, "k", depth / width, [&](const Dim& vector) {
    for (int64_t lane = 0; lane < width; ++lane) {
      const Dim k = slice_ * depth + vector * width + lane;
      std::vector<loop::Value> columns(tile_.thread_columns);
      for (int64_t j = 0; j < tile_.thread_columns; ++j) {
        columns[j] = b.load(right.buffer, right.position(b, column(j), k));
      }
      for (int64_t i = 0; i < tile_.thread_rows; ++i) {
        const loop::Value factor = b.load(left.buffer, left.position(b, row(i), k));
        for (int64_t j = 0; j < tile_.thread_columns; ++j) {
          set(i, j, multiply_add(b, words, factor, columns[j], get(i, j)));
        }
      }
    }
  });
}

void Sums::for_each(const Index& origin, const Shape& extents, const VisitSum& visit) const {
  std::vector<loop::Value> block(std::min(tile_.thread_columns, Tile::kBlock));
  for (int64_t i = 0; i < tile_.thread_rows; ++i) {
    for (int64_t j = 0; j < tile_.thread_columns; j += std::ssize(block)) {
      for (int64_t lane = 0; lane < std::ssize(block); ++lane) block[lane] = get(i, j + lane);
      visit_run(groups_.b, {origin[0] + row(i), origin[1] + column(j)}, extents, block, visit);
    }
  }
}

// The threads that have the same share each put out all their blocks of sums, and then take the
// totals of some. As many rows as there is room for go at once.
void Sums::for_each_total(loop::BufferId shared, int64_t room, const Index& origin,
                          const Shape& extents, const VisitSum& visit) const {
  loop::Builder& b = groups_.b;
  const int64_t width = std::min(tile_.thread_columns, Tile::kBlock);
  const int64_t blocks_in_row = tile_.thread_columns / width;
  int64_t rows = tile_.thread_rows;
  while (rows * tile_.thread_columns * tile_.threads() > room) rows /= 2;
  const int64_t blocks = rows * blocks_in_row;
  const auto place = [&](const Dim& block, const Dim& slice) {
    const int64_t threads = tile_.threads_in_slice();
    return ((block * tile_.slices + slice) * threads + mod(groups_.thread, threads)) * width;
  };

  for (int64_t first_row = 0; first_row < tile_.thread_rows; first_row += rows) {
    if (first_row > 0) b.barrier();
    for (int64_t n = 0; n < blocks * width; ++n) {
      b.store(shared, place(n / width, slice_) + n % width,
              sums_[(first_row * tile_.thread_columns) + n]);
    }
    b.barrier();
    for (int64_t first_block = 0; first_block < blocks; first_block += tile_.slices) {
      const Dim block = first_block + slice_;
      b.branch(b.less(block, blocks), [&] {
        std::vector<loop::Value> totals(width);
        for (int64_t slice = 0; slice < tile_.slices; ++slice) {
          for (int64_t lane = 0; lane < width; ++lane) {
            const loop::Value sum = b.load(shared, place(block, slice) + lane);
            totals[lane] = slice == 0 ? sum : b.compute(Op::Add, {totals[lane], sum});
          }
        }
        visit_run(b,
                  {origin[0] + row(first_row + floor_div(block, blocks_in_row)),
                   origin[1] + column(mod(block, blocks_in_row) * width)},
                  extents, totals, visit);
      });
    }
  }
}

}  // namespace tenon::sdk::gpu
