// for each task (batch, block of panels, block of tiles), in parallel:
//   for each chunk of the depth:
//     for each panel:
//       for each tile:
//         sum over the chunk in registers; then keep the partial sums, or run the epilogue
#include "tenon/sdk/cpu/gemm.h"

#include <algorithm>

#include "tenon/sdk/cpu/registers.h"
#include "tenon/sdk/cpu/scratch.h"
#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/transposition.h"
#include "tenon/sdk/indices.h"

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
        layout_(shape, tiling),
        packs_left_(tiling.pack_left && shape.depth.size() == 1),
        stages_left_(operands.stage_left && !packs_left_),
        block_rows_(tiling.block_tiles * tiling.tile_rows),
        tiles_(ceil_div(shape.rows, tiling.tile_rows)) {
    // LLVM regroups a chain of integer additions, and then runs out of registers.
    if (shape.step == Op::MulAdd) unroll_ = packs_left_ || stages_left_ ? kDepthRun : 4;
  }

  void write() {
    std::optional<sdk::Storage> right;
    if (operands_.weights) {
      right = writer_.program().add_constant(
          layout_.pack(*operands_.weights, element_count(operands_.right_batch).constant()));
    } else if (tiling_.pack_right) {
      right = pack_right();
    }
    if (packs_left_) left_ = writer_.input(pack_left());
    if (right) right_ = writer_.input(*right);
    right_is_packed_ = right.has_value();
    right_bytes_ = size_of(right ? right->dtype : shape_.dtype);

    const Shape tasks = sdk::extended(shape_.batch, {ceil_div(layout_.panels, tiling_.block_panels),
                                                     ceil_div(tiles_, tiling_.block_tiles)});
    const auto kind = operands_.is_within_task ? loop::LoopKind::Serial : loop::LoopKind::Parallel;
    b_.loop(kind, "task", element_count(tasks), [&](const Dim& task) {
      const Index at = unflatten_index(task, tasks);
      batch_ = sdk::leading(at, 2);
      first_panel_ = at.end()[-2] * tiling_.block_panels;
      first_tile_ = at.back() * tiling_.block_tiles;
      write_task();
    });
  }

 private:
  // In a packed left operand, the rows of a tile take turns in runs along the depth. A tile is then
  // one stream, however far apart its rows were, and none of them evicts another from the cache.
  Dim left_position(const Dim& tile, const Dim& row, const Dim& k, const Dim& depth) const {
    const Dim run = tile * ceil_div(depth, kDepthRun) + floor_div(k, kDepthRun);
    return (run * tiling_.tile_rows + row) * kDepthRun + mod(k, kDepthRun);
  }

  // Rows past the last repeat it.
  void copy_left_tile(const Index& batch, const Dim& tile, const Dim& first_k, const Dim& depth,
                      const std::function<void(int64_t row, const Dim& k, loop::Value)>& write) {
    b_.vectorized(kDepthRun, depth, [&](const Dim& k, const Dim&) {
      for (int64_t r = 0; r < tiling_.tile_rows; ++r) {
        const Dim row = min(tile * tiling_.tile_rows + r, shape_.rows - 1);
        write(r, k, operands_.left(batch, row, {first_k + k}));
      }
    });
  }

  sdk::Storage pack_left() {
    const Shape tiles = sdk::extended(operands_.left_batch, {tiles_});
    const Dim& depth = shape_.depth[0];
    const sdk::Storage packed = writer_.program().add_temporary(
        shape_.dtype, left_position(element_count(tiles), 0, 0, depth));
    for_each_point(b_, tiles, most(depth) * tiling_.tile_rows / 4, [&](const Index& at) {
      copy_left_tile(sdk::leading(at, 1), at.back(), 0, depth,
                     [&](int64_t row, const Dim& k, loop::Value value) {
                       b_.store(writer_.output(packed),
                                left_position(flatten_index(at, tiles), row, k, depth), value);
                     });
    });
    launch_packing();
    return packed;
  }

  // A task takes a few steps of the depth across all panels, and so reads memory in order.
  sdk::Storage pack_right() {
    const Shape& batch = operands_.right_batch;
    const sdk::Storage packed =
        writer_.program().add_temporary(shape_.dtype, layout_.size(element_count(batch)));
    const int64_t steps = operands_.right_is_transposed ? tiling_.depth_chunk : kDepthRun;
    const int64_t panels = operands_.right_is_transposed ? 1 : most(layout_.panels);
    const Shape tasks = sdk::extended(batch, {layout_.chunks, parts(tiling_.depth_chunk, steps),
                                              ceil_div(layout_.panels, panels)});
    const int64_t step_size = layout_.panel_size / tiling_.depth_chunk;
    for_each_point(b_, tasks, steps * panels * step_size / 4, [&](const Index& at) {
      const Dim& chunk = at.end()[-3];
      const Dim first = at.end()[-2] * steps;
      const Dim count = max(min(depth_of(chunk) - first, steps), 0);
      b_.serial("panel", min(layout_.panels - at.back() * panels, panels), [&](const Dim& within) {
        const Dim panel = at.back() * panels + within;
        const Dim start = layout_.offset(flatten_index(sdk::leading(at, 3), batch), chunk, panel);
        with_tile_size(b_, panel, layout_.columns, shape_.columns, [&](const Dim& width) {
          copy_panel(sdk::leading(at, 3), chunk * tiling_.depth_chunk + first, count, panel, width,
                     writer_.output(packed), start + first * step_size);
        });
      });
    });
    launch_packing();
    return packed;
  }

  // Copies `count` steps of the outermost depth loop. Lanes past the last column get zeros.
  void copy_panel(const Index& batch, const Dim& first_k, const Dim& count, const Dim& panel,
                  const Dim& width, BufferId to, const Dim& start) {
    Shape depth = shape_.depth;
    depth[0] = count;
    const auto read = [&](Index k, const Dim& column, Predicate inside) {
      k[0] = first_k + k[0];
      return operands_.right(batch, k, panel * layout_.columns + column, inside);
    };
    const auto fill = [&](const std::function<loop::Value(const Index&, const Dim&)>& value) {
      b_.serial("k", depth, [&](const Index& k) {
        b_.vector(tiling_.lanes, tiling_.lanes, [&](const Dim& lane) {
          for (int64_t v = 0; v < most(ceil_div(width, tiling_.lanes)); ++v) {
            const Dim column = v * tiling_.lanes + lane;
            b_.store(to, start + step_of(k) * layout_.columns + column, value(k, column));
          }
        });
      });
    };
    if (!operands_.right_is_transposed) {
      fill([&](const Index& k, const Dim& column) {
        return read(k, column, b_.less(column, width));
      });
      return;
    }
    if (mod(width, tiling_.lanes) != 0) {
      fill([&](const Index&, const Dim&) { return b_.literal(shape_.dtype, 0.0); });
    }
    copy_matrix(b_, tiling_.lanes,
                {shape_.dtype, count, width,
                 [&](const Dim& k, const Dim& column, Predicate inside) {
                   return read({k}, column, inside);
                 },
                 true},
                [&](const Dim& k, const Dim& column, loop::Value value, Predicate inside) {
                  b_.store(to, start + k * layout_.columns + column, value, inside);
                });
  }

  void launch_packing() {
    Program::Launch& step = launch(writer_.take());
    step.label = "pack";
    step.flops = 0;
  }

  void write_task() {
    const auto allocate = [&](int64_t size) {
      return b_.allocate(Scope::Scratch, shape_.dtype, size);
    };
    if (!right_is_packed_) right_ = allocate(layout_.panel_size);
    if (stages_left_) left_ = allocate(block_rows_ * rounded_up(tiling_.depth_chunk, kDepthRun));
    if (layout_.chunks != 1)
      partial_ = allocate(block_rows_ * tiling_.block_panels * layout_.columns);

    b_.serial("chunk", layout_.chunks, [&](const Dim& chunk) {
      chunk_ = chunk;
      depth_ = shape_.depth;
      depth_[0] = depth_of(chunk);
      if (stages_left_) stage_left();
      const Dim panels = min(layout_.panels - first_panel_, tiling_.block_panels);
      b_.serial("panel", panels, [&](const Dim& panel) {
        panel_ = panel;
        with_tile_size(b_, first_panel_ + panel, layout_.columns, shape_.columns,
                       [&](const Dim& width) { write_panel(width); });
      });
    });
  }

  void stage_left() {
    b_.serial("tile", block_tiles(), [&](const Dim& tile) {
      copy_left_tile(left_batch(), first_tile_ + tile, first_k(), depth_[0],
                     [&](int64_t row, const Dim& k, loop::Value value) {
                       b_.store(left_, left_position(tile, row, k, tiling_.depth_chunk), value);
                     });
    });
  }

  void write_panel(const Dim& width) {
    width_ = width;
    const Index batch = broadcast_index(batch_, operands_.right_batch);
    if (right_is_packed_) {
      panel_start_ =
          layout_.offset(flatten_index(batch, operands_.right_batch), first_panel_, chunk_, panel_);
    } else {
      copy_panel(batch, first_k(), depth_[0], first_panel_ + panel_, width, right_, 0);
    }
    b_.serial("tile", block_tiles(), [&](const Dim& tile) {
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

  void write_tile(const Dim& tile, int64_t rows) {
    const int64_t vectors = most(ceil_div(width_, tiling_.lanes));
    const Dim first_row = tile * tiling_.tile_rows;
    if (tiling_.prefetch_results) {
      b_.branch(b_.less(layout_.chunks - 2, chunk_), [&] { prefetch_results(first_row, rows); });
    }
    b_.vector(tiling_.lanes, tiling_.lanes, [&](const Dim& lane) {
      const RegisterTile sums(b_, shape_.dtype, rows, vectors);
      const auto partial_index = [&](int64_t row, int64_t vector) {
        return (panel_ * block_rows_ + first_row + row) * layout_.columns + vector * tiling_.lanes +
               lane;
      };
      sum_over_depth(sums, tile, rows, lane);
      // Adding earlier chunks last, rather than starting from them, rounds less.
      b_.branch(b_.less(0, chunk_), [&] {
        sums.for_each([&](int64_t row, int64_t vector) {
          const loop::Value earlier = b_.load(partial_, partial_index(row, vector));
          sums.set(row, vector, b_.compute(Op::Add, {earlier, sums.get(row, vector)}));
        });
      });
      b_.branch(
          b_.less(chunk_, layout_.chunks - 1),
          [&] {
            sums.for_each([&](int64_t row, int64_t vector) {
              b_.store(partial_, partial_index(row, vector), sums.get(row, vector));
            });
          },
          [&] {
            sums.for_each([&](int64_t row, int64_t vector) {
              finish(sums.get(row, vector), first_row + row, vector * tiling_.lanes + lane);
            });
          });
    });
  }

  void sum_over_depth(const RegisterTile& sums, const Dim& tile, int64_t rows, const Dim& lane) {
    b_.serial("tap", sdk::leading(depth_, 1), [&](const Index& outer) {
      const auto multiply_add = [&](const Dim& inner) {
        const Index k = sdk::extended(outer, {inner});
        const Dim start = panel_start_ + step_of(k) * layout_.columns + lane;
        sums.add_products(
            shape_.step, [&](int64_t row) { return left(tile, row, k); },
            [&](int64_t vector) {
              return b_.convert(Op::Cast, b_.load(right_, start + vector * tiling_.lanes),
                                shape_.dtype);
            });
      };
      unrolled(b_, depth_.back(), unroll_, multiply_add, [&](const Dim& inner) {
        prefetch_panel(tile, rows, step_of(sdk::extended(outer, {inner})));
      });
    });
  }

  loop::Value left(const Dim& tile, int64_t r, Index k) {
    if (stages_left_) return b_.load(left_, left_position(tile, r, k[0], tiling_.depth_chunk));
    k[0] = first_k() + k[0];
    if (packs_left_) {
      const Dim earlier = flatten_index(left_batch(), operands_.left_batch) * tiles_;
      return b_.load(left_, left_position(earlier + first_tile_ + tile, r, k[0], shape_.depth[0]));
    }
    Dim row = (first_tile_ + tile) * tiling_.tile_rows + r;
    if (r > 0 && !shape_.rows.is_constant()) row = min(row, shape_.rows - 1);
    return operands_.left(left_batch(), row, k);
  }

  // Each tile of the block fetches its share of the next panel while it computes. Where the rows
  // are bounded, the last tile may be over much sooner than the others, so shares follow heights.
  void prefetch_panel(const Dim& tile, int64_t rows, const Dim& step) {
    if (!right_is_packed_ || !tiling_.prefetch_weights) return;
    const int64_t columns = layout_.columns;
    const auto share_of = [&](int64_t height) {
      return shape_.rows.is_constant()
                 ? ceil_div(columns, max(min(tiles_, tiling_.block_tiles), 1))
                 : ceil_div(columns * height, max(min(shape_.rows, block_rows_), height));
    };
    const Dim share = share_of(rows);
    const Dim next = panel_start_ + layout_.panel_size +
                     tile * (layout_.panel_size / columns) * share_of(tiling_.tile_rows) +
                     step * share;
    // Constant offsets spare registers. Where the share is not known, they do for two whole tiles.
    const int64_t covered =
        share.is_constant() ? share.constant()
                            : std::min(most(share), parts(columns * rows, 2 * tiling_.tile_rows));
    for (int64_t ahead = 0; ahead < covered * unroll_; ahead += kCacheLineBytes / right_bytes_) {
      b_.prefetch(right_, next + ahead);
    }
  }

  // What the epilogue reads and writes arrives while the depth is summed.
  void prefetch_results(const Dim& first_row, int64_t rows) {
    const loop::Value nothing = b_.literal(shape_.dtype, 0.0);
    writer_.prefetch_instead([&] {
      for (int64_t r = 0; r < rows; ++r) {
        const Dim row = min(first_tile_ * tiling_.tile_rows + first_row + r, shape_.rows - 1);
        for (int64_t column = 0; column < most(width_);
             column += kCacheLineBytes / size_of(shape_.dtype)) {
          operands_.result(batch_, row, first_column() + min(column, width_ - 1), nothing, {});
        }
      }
    });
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

  Index left_batch() const { return broadcast_index(batch_, operands_.left_batch); }
  Dim block_tiles() const { return min(tiles_ - first_tile_, tiling_.block_tiles); }
  Dim first_column() const { return (first_panel_ + panel_) * layout_.columns; }
  Dim first_k() const { return chunk_ * tiling_.depth_chunk; }
  Dim depth_of(const Dim& chunk) const {
    return min(shape_.depth[0] - chunk * tiling_.depth_chunk, tiling_.depth_chunk);
  }
  Dim step_of(const Index& k) const { return flatten_index(k, shape_.depth); }

  sdk::KernelWriter& writer_;
  loop::Builder& b_;
  const GemmShape& shape_;
  const GemmTiling& tiling_;
  const GemmOperands& operands_;
  const PanelLayout layout_;
  // By a kernel of its own, or else by each task.
  const bool packs_left_;
  const bool stages_left_;
  const int64_t block_rows_;
  const Dim tiles_;
  int64_t unroll_ = 1;

  BufferId left_ = 0;
  BufferId right_ = 0;
  BufferId partial_ = 0;
  // Whether it holds all panels, and not a task's present one.
  bool right_is_packed_ = false;
  int64_t right_bytes_ = 0;

  // Where the loops that are being written stand.
  Index batch_;
  Dim first_panel_;
  Dim first_tile_;
  Dim chunk_;
  Shape depth_;
  Dim panel_;
  Dim panel_start_;
  Dim width_;
};

}  // namespace

void write_gemm(sdk::KernelWriter& writer, const GemmShape& shape, const GemmTiling& tiling,
                const GemmOperands& operands) {
  Gemm(writer, shape, tiling, operands).write();
}

}  // namespace tenon::cpu
