// for each task (batch, block of panels, block of tiles), in parallel:
//   for each chunk of the depth:
//     for each panel:
//       for each tile:
//         sum over the chunk in registers; then keep the partial sums, or run the epilogue
#include "schedule/gemm.h"

#include <algorithm>
#include <cstring>

#include "schedule/tasks.h"
#include "scratch.h"

namespace tenon::cpu {
namespace {

using loop::BufferId;
using loop::Predicate;
using loop::Scope;

constexpr int64_t kManyTiles = 8;

class Gemm {
 public:
  Gemm(sdk::KernelWriter& writer, const GemmShape& shape, const GemmTiling& tiling,
       const GemmOperands& operands)
      : writer_(writer),
        b_(writer.builder()),
        shape_(shape),
        tiling_(tiling),
        operands_(operands),
        // LLVM regroups a chain of integer additions, and then runs out of registers.
        unroll_(shape.step == Op::MulAdd ? 4 : 1),
        columns_(tiling.panel_columns()),
        block_rows_(tiling.block_tiles * tiling.tile_rows),
        tiles_(ceil_div(shape.rows, tiling.tile_rows)),
        panels_(ceil_div(shape.columns, columns_)),
        chunks_(max(ceil_div(shape.depth[0], tiling.depth_chunk), 1)),
        inner_depth_(element_count(std::span(shape.depth).subspan(1)).constant()),
        panel_size_(tiling.depth_chunk * inner_depth_ * columns_) {}

  void write() {
    if (operands_.weights)
      packed_ = writer_.input(writer_.program().add_constant(pack(*operands_.weights)));
    Shape tasks = shape_.batch;
    tasks.push_back(ceil_div(panels_, tiling_.block_panels));
    tasks.push_back(ceil_div(tiles_, tiling_.block_tiles));
    b_.loop(loop::LoopKind::Parallel, "task", element_count(tasks), [&](const Dim& task) {
      const Index at = unflatten_index(task, tasks);
      batch_.assign(at.begin(), at.end() - 2);
      first_panel_ = at.end()[-2] * tiling_.block_panels;
      first_tile_ = at.back() * tiling_.block_tiles;
      write_task();
    });
  }

 private:
  // Panels lie in the order in which a task reads them, so the next to prefetch always follows.
  Dim panel_offset(const Dim& batch, const Dim& first_panel, const Dim& chunk,
                   const Dim& panel) const {
    const Dim block_panels = min(panels_ - first_panel, tiling_.block_panels);
    return ((batch * panels_ + first_panel) * chunks_ + chunk * block_panels + panel) * panel_size_;
  }

  Tensor pack(const GemmWeights& weights) const {
    const int64_t element = size_of(weights.tensor.dtype());
    const int64_t batches = element_count(weights.batch).constant();
    const int64_t panels = panels_.constant();
    const int64_t chunk_depth = panel_size_ / columns_;
    const int64_t depth = element_count(shape_.depth).constant();
    const int64_t size = batches * panels * chunks_.constant() * panel_size_;
    return Tensor::make(weights.tensor.dtype(), {size}, [&](void* memory) {
      std::memset(memory, 0, size * element);
      for (int64_t i = 0; i < batches * panels * chunks_.constant(); ++i) {
        const Ints at = to_ints(unflatten_index(i, Shape{batches, chunks_, panels}));
        const auto [batch, chunk, panel] = std::tie(at[0], at[1], at[2]);
        const int64_t within = panel % tiling_.block_panels;
        std::byte* to = static_cast<std::byte*>(memory) +
                        (panel_offset(batch, panel - within, chunk, within).constant() * element);
        const int64_t width = std::min(columns_, shape_.columns.constant() - (panel * columns_));
        for (int64_t k = chunk * chunk_depth; k < std::min(depth, (chunk + 1) * chunk_depth); ++k) {
          const int64_t from =
              (batch * weights.batch_stride) + (k * weights.depth_stride) + (panel * columns_);
          std::memcpy(to, &weights.tensor.bytes()[from * element], width * element);
          to += columns_ * element;
        }
      }
    });
  }

  void write_task() {
    if (!operands_.weights) packed_ = b_.allocate(Scope::Scratch, shape_.dtype, panel_size_);
    if (operands_.stage_left)
      staged_ = b_.allocate(Scope::Scratch, shape_.dtype, block_rows_ * tiling_.depth_chunk);
    if (chunks_ != 1)
      partial_ =
          b_.allocate(Scope::Scratch, shape_.dtype, block_rows_ * tiling_.block_panels * columns_);

    b_.serial("chunk", chunks_, [&](const Dim& chunk) {
      chunk_ = chunk;
      depth_ = shape_.depth;
      depth_[0] = min(depth_[0] - chunk * tiling_.depth_chunk, tiling_.depth_chunk);
      if (operands_.stage_left) stage_left();
      b_.serial("panel", min(panels_ - first_panel_, tiling_.block_panels), [&](const Dim& panel) {
        panel_ = panel;
        with_tile_size(b_, first_panel_ + panel, columns_, shape_.columns,
                       [&](const Dim& width) { write_panel(width); });
      });
    });
  }

  void stage_left() {
    const Dim first_row = first_tile_ * tiling_.tile_rows;
    b_.serial("row", min(shape_.rows - first_row, block_rows_), [&](const Dim& row) {
      b_.vectorized(tiling_.lanes, depth_[0], [&](const Dim& k, const Dim&) {
        b_.store(staged_, row * tiling_.depth_chunk + k,
                 operands_.left(batch_, first_row + row, in_whole_depth({k})));
      });
    });
  }

  void write_panel(const Dim& width) {
    width_ = width;
    vectors_ = ceil_div(width, tiling_.lanes).bounds().max;
    if (operands_.weights) {
      const Shape& batch = operands_.weights->batch;
      panel_start_ = panel_offset(flatten_index(broadcast_index(batch_, batch), batch),
                                  first_panel_, chunk_, panel_);
    } else {
      pack_panel();
    }
    b_.serial("tile", min(tiles_ - first_tile_, tiling_.block_tiles), [&](const Dim& tile) {
      if (!shape_.rows.is_constant()) {
        write_bounded_tile(tile, tiling_.tile_rows);
        return;
      }
      with_tile_size(b_, first_tile_ + tile, tiling_.tile_rows, shape_.rows,
                     [&](const Dim& rows) { write_tile(tile, rows.constant()); });
    });
  }

  // Where the number of rows is not known, the last tile repeats the last row. If there may be few
  // tiles that waste shows, so a tile that is at most half full is halved.
  void write_bounded_tile(const Dim& tile, int64_t rows) {
    const int64_t half = (rows + 1) / 2;
    if (rows <= 2 || shape_.rows.bounds().min >= kManyTiles * tiling_.tile_rows) {
      write_tile(tile, rows);
      return;
    }
    b_.branch(
        b_.less((first_tile_ + tile) * tiling_.tile_rows + half, shape_.rows),
        [&] { write_tile(tile, rows); }, [&] { write_bounded_tile(tile, half); });
  }

  void pack_panel() {
    b_.serial("k", depth_, [&](const Index& k) {
      b_.vector(tiling_.lanes, tiling_.lanes, [&](const Dim& lane) {
        for (int64_t v = 0; v < vectors_; ++v) {
          const Dim column = v * tiling_.lanes + lane;
          b_.store(packed_, step_of(k) * columns_ + column,
                   operands_.right(batch_, in_whole_depth(k), first_column() + column,
                                   b_.less(column, width_)));
        }
      });
    });
  }

  void write_tile(const Dim& tile, int64_t rows) {
    b_.vector(tiling_.lanes, tiling_.lanes, [&](const Dim& lane) {
      const BufferId sums = b_.allocate(Scope::Register, shape_.dtype, rows * vectors_);
      // Gives a sum's register, its row in the block, and its column in the panel.
      const auto for_each_sum =
          [&](const std::function<void(int64_t, const Dim&, const Dim&)>& body) {
            for (int64_t i = 0; i < rows * vectors_; ++i) {
              body(i, tile * tiling_.tile_rows + i / vectors_, i % vectors_ * tiling_.lanes + lane);
            }
          };
      const auto partial_index = [&](const Dim& row, const Dim& column) {
        return (panel_ * block_rows_ + row) * columns_ + column;
      };

      for_each_sum([&](int64_t i, const Dim&, const Dim&) {
        b_.store(sums, i, b_.literal(shape_.dtype, 0.0));
      });
      sum_over_depth(sums, tile, rows, lane);
      // Adding earlier chunks last, rather than starting from them, rounds less.
      b_.branch(b_.less(0, chunk_), [&] {
        for_each_sum([&](int64_t i, const Dim& row, const Dim& column) {
          const loop::Value earlier = b_.load(partial_, partial_index(row, column));
          b_.store(sums, i, b_.compute(Op::Add, {earlier, b_.load(sums, i)}));
        });
      });
      b_.branch(
          b_.less(chunk_, chunks_ - 1),
          [&] {
            for_each_sum([&](int64_t i, const Dim& row, const Dim& column) {
              b_.store(partial_, partial_index(row, column), b_.load(sums, i));
            });
          },
          [&] {
            for_each_sum([&](int64_t i, const Dim& row, const Dim& column) {
              finish(b_.load(sums, i), row, column);
            });
          });
    });
  }

  void sum_over_depth(BufferId sums, const Dim& tile, int64_t rows, const Dim& lane) {
    const Dim& run = depth_.back();
    b_.serial("tap", Shape(depth_.begin(), depth_.end() - 1), [&](const Index& outer) {
      const auto at = [&](const Dim& k) {
        Index index = outer;
        index.push_back(k);
        return index;
      };
      b_.serial("k", floor_div(run, unroll_), [&](const Dim& k) {
        prefetch(tile, step_of(at(k * unroll_)));
        for (int64_t u = 0; u < unroll_; ++u)
          multiply_add(sums, tile, rows, lane, at(k * unroll_ + u));
      });
      b_.serial("k", mod(run, unroll_), [&](const Dim& k) {
        multiply_add(sums, tile, rows, lane, at(floor_div(run, unroll_) * unroll_ + k));
      });
    });
  }

  // Each tile of the block fetches its share of the next panel while it computes.
  void prefetch(const Dim& tile, const Dim& step) {
    if (!operands_.weights || !tiling_.prefetch_weights) return;
    const Dim share = ceil_div(columns_, max(min(tiles_, tiling_.block_tiles), 1));
    const Dim next = panel_start_ + panel_size_ + (tile * (panel_size_ / columns_) + step) * share;
    // Constant offsets spare registers. Where the share is not known, they do for three tiles.
    const int64_t covered = share.is_constant()
                                ? share.constant()
                                : std::min(share.bounds().max, ceil_div(columns_, 3).constant());
    for (int64_t ahead = 0; ahead < covered * unroll_;
         ahead += kCacheLineBytes / size_of(operands_.weights->tensor.dtype())) {
      b_.prefetch(packed_, next + ahead);
    }
  }

  void multiply_add(BufferId sums, const Dim& tile, int64_t rows, const Dim& lane, const Index& k) {
    std::vector<loop::Value> right;
    right.reserve(vectors_);
    for (int64_t v = 0; v < vectors_; ++v) {
      const Dim position = panel_start_ + step_of(k) * columns_ + v * tiling_.lanes + lane;
      right.push_back(b_.convert(Op::Cast, b_.load(packed_, position), shape_.dtype));
    }
    const Dim first_row = first_tile_ * tiling_.tile_rows;
    for (int64_t r = 0; r < rows; ++r) {
      Dim row = first_row + tile * tiling_.tile_rows + r;
      if (r > 0 && !shape_.rows.is_constant()) row = min(row, shape_.rows - 1);
      const loop::Value left =
          operands_.stage_left ? b_.load(staged_, (row - first_row) * tiling_.depth_chunk + k[0])
                               : operands_.left(batch_, row, in_whole_depth(k));
      for (int64_t v = 0; v < vectors_; ++v) {
        const int64_t i = (r * vectors_) + v;
        b_.store(sums, i, b_.compute(shape_.step, {left, right[v], b_.load(sums, i)}));
      }
    }
  }

  void finish(loop::Value sum, const Dim& row_in_block, const Dim& column) {
    const Dim row = first_tile_ * tiling_.tile_rows + row_in_block;
    const auto write = [&] {
      operands_.result(batch_, row, first_column() + column, sum, b_.less(column, width_));
    };
    if (shape_.rows.is_constant()) {
      write();
    } else {
      b_.branch(b_.less(row, shape_.rows), write);
    }
  }

  Dim first_column() const { return (first_panel_ + panel_) * columns_; }
  Dim step_of(const Index& k) const { return flatten_index(k, shape_.depth); }
  Index in_whole_depth(Index k) const {
    k[0] = chunk_ * tiling_.depth_chunk + k[0];
    return k;
  }

  sdk::KernelWriter& writer_;
  loop::Builder& b_;
  const GemmShape& shape_;
  const GemmTiling& tiling_;
  const GemmOperands& operands_;
  const int64_t unroll_;
  const int64_t columns_;
  const int64_t block_rows_;
  const Dim tiles_;
  const Dim panels_;
  const Dim chunks_;
  const int64_t inner_depth_;
  const int64_t panel_size_;

  BufferId packed_ = 0;
  BufferId staged_ = 0;
  BufferId partial_ = 0;

  // Where the loops that are being written stand.
  Index batch_;
  Dim first_panel_;
  Dim first_tile_;
  Dim chunk_;
  Shape depth_;
  Dim panel_;
  Dim panel_start_;
  Dim width_;
  int64_t vectors_ = 0;
};

}  // namespace

void write_gemm(sdk::KernelWriter& writer, const GemmShape& shape, const GemmTiling& tiling,
                const GemmOperands& operands) {
  Gemm(writer, shape, tiling, operands).write();
}

}  // namespace tenon::cpu
