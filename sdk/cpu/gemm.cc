// A blocked GEMM of [M, K] by [K, N]. The code calls M `rows`, K `depth` and N `columns`. A tile is
// a few rows, a panel a few columns, and a chunk a range of K.
//
// for each task (batch, block of panels, block of tiles), in parallel:
//   for each chunk of K:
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

// Beside so many, the waste of a last tile does not count.
constexpr int64_t kManyTiles = 64;

// Positions in the loop nest, from the outermost loop in. Each extends the position around it.
struct GemmTask {
  Index batch;
  Dim first_panel;
  Dim first_tile;
};

struct GemmChunk : GemmTask {
  Dim chunk;
  Shape depth;  // The extents of the K loops within the chunk.
};

struct GemmPanel : GemmChunk {
  Dim panel;        // Counted from `first_panel`.
  Dim width;        // In columns. The last panel may be narrow.
  Dim panel_start;  // The panel's offset in the right operand's buffer.
};

struct GemmTile : GemmPanel {
  Dim index;  // Counted from `first_tile`.
  int64_t rows = 0;
  Dim skipped;  // The rows of a whole tile that come before these.
  bool is_only_row = false;
};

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
        task_tiles_(operands.weights && !operands.is_within_task
                        ? std::min(tiling.task_tiles, tiling.block_tiles)
                        : tiling.block_tiles),
        block_rows_(task_tiles_ * tiling.tile_rows),
        tiles_(ceil_div(shape.rows, tiling.tile_rows)) {
    // LLVM regroups a chain of integer additions, and then runs out of registers.
    if (shape.words == sdk::Words::None || is_float(shape.dtype))
      unroll_ = packs_left_ || stages_left_ ? kDepthRun : tiling.unroll;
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
                                                     ceil_div(tiles_, task_tiles_)});
    const auto kind = operands_.is_within_task ? loop::LoopKind::Serial : loop::LoopKind::Parallel;
    b_.loop(kind, "task", element_count(tasks), [&](const Dim& task) {
      const Index at = unflatten_index(task, tasks);
      write_task({.batch = sdk::leading(at, 2),
                  .first_panel = second_last(at) * tiling_.block_panels,
                  .first_tile = at.back() * task_tiles_});
    });
  }

 private:
  // A packed left operand interleaves the rows of a tile, in runs of kDepthRun along K. A tile is
  // then one sequential stream, so its rows cannot evict each other from the cache.
  Dim left_position(const Dim& tile, const Dim& row, const Dim& k, const Dim& depth) const {
    const Dim run = tile * ceil_div(depth, kDepthRun) + floor_div(k, kDepthRun);
    return (run * tiling_.tile_rows + row) * kDepthRun + mod(k, kDepthRun);
  }

  // A partial tile is filled with copies of the matrix's last row.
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
    for_each_point(b_, tiles, typical_length(depth) * tiling_.tile_rows / 4, [&](const Index& at) {
      copy_left_tile(sdk::leading(at, 1), at.back(), 0, depth,
                     [&](int64_t row, const Dim& k, loop::Value value) {
                       b_.store(writer_.output(packed),
                                left_position(flatten_index(at, tiles), row, k, depth), value);
                     });
    });
    launch_packing();
    return packed;
  }

  // Each task packs a short range of K across all panels, and so reads memory in order.
  sdk::Storage pack_right() {
    const Shape& batch = operands_.right_batch;
    const sdk::Storage packed =
        writer_.program().add_temporary(shape_.dtype, layout_.size(element_count(batch)));
    const int64_t steps = operands_.right_is_transposed ? tiling_.depth_chunk : kDepthRun;
    const int64_t panels = operands_.right_is_transposed ? 1 : typical_count(layout_.panels);
    const Shape tasks = sdk::extended(batch, {layout_.chunks, parts(tiling_.depth_chunk, steps),
                                              ceil_div(layout_.panels, panels)});
    const int64_t step_size = layout_.panel_size / tiling_.depth_chunk;
    for_each_point(b_, tasks, steps * panels * step_size / 4, [&](const Index& at) {
      const Dim& chunk = at.end()[-3];
      const Dim first = second_last(at) * steps;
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

  // Copies `count` iterations of the outermost K loop. Lanes past the last column get zeros.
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
            b_.store(to, start + flat_k(k) * layout_.columns + column, value(k, column));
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

  void write_task(const GemmTask& task) {
    const auto allocate = [&](int64_t size) {
      return b_.allocate(Scope::Scratch, shape_.dtype, size);
    };
    if (!right_is_packed_) right_ = allocate(layout_.panel_size);
    if (stages_left_) left_ = allocate(block_rows_ * rounded_up(tiling_.depth_chunk, kDepthRun));
    if (layout_.chunks != 1)
      partial_ = allocate(block_rows_ * tiling_.block_panels * layout_.columns);
    if (!shape_.rows.is_constant()) spilled_ = allocate(tiling_.tile_rows * layout_.columns);

    b_.serial("chunk", layout_.chunks, [&](const Dim& chunk) {
      Shape depth = shape_.depth;
      depth[0] = depth_of(chunk);
      write_chunk({task, chunk, depth});
    });
  }

  void write_chunk(const GemmChunk& at) {
    if (stages_left_) stage_left(at);
    const Dim panels = min(layout_.panels - at.first_panel, tiling_.block_panels);
    b_.serial("panel", panels, [&](const Dim& panel) {
      with_tile_size(b_, at.first_panel + panel, layout_.columns, shape_.columns,
                     [&](const Dim& width) { write_panel(prepare_panel(at, panel, width)); });
    });
  }

  void stage_left(const GemmChunk& at) {
    b_.serial("tile", block_tiles(at), [&](const Dim& tile) {
      copy_left_tile(left_batch(at), at.first_tile + tile, first_k(at), at.depth[0],
                     [&](int64_t row, const Dim& k, loop::Value value) {
                       b_.store(left_, left_position(tile, row, k, tiling_.depth_chunk), value);
                     });
    });
  }

  // Finds the panel in the packed right operand, or else copies the panel to the task's scratch.
  GemmPanel prepare_panel(const GemmChunk& at, const Dim& panel, const Dim& width) {
    const Index batch = broadcast_index(at.batch, operands_.right_batch);
    if (right_is_packed_) {
      const Dim matrix = flatten_index(batch, operands_.right_batch);
      return {at, panel, width, layout_.offset(matrix, at.first_panel, at.chunk, panel)};
    }
    copy_panel(batch, first_k(at), at.depth[0], at.first_panel + panel, width, right_, 0);
    return {at, panel, width, 0};
  }

  void write_panel(const GemmPanel& at) {
    b_.serial("tile", block_tiles(at), [&](const Dim& tile) {
      if (!shape_.rows.is_constant()) {
        write_open_tile({at, tile, tiling_.tile_rows});
        return;
      }
      with_tile_size(b_, at.first_tile + tile, tiling_.tile_rows, shape_.rows,
                     [&](const Dim& rows) { write_tile({at, tile, rows.constant()}); });
    });
  }

  // With a symbolic M, a tile recomputes the last row in place of those that it lacks, or is done
  // in low strips if it is mostly empty. Either form leaves its sums to one loop over the rows that
  // exist.
  void write_open_tile(const GemmTile& tile) {
    const Dim rows = min(shape_.rows - first_row(tile), tile.rows);
    const auto spill = [&](const GemmTile& strip) {
      with_sums(strip, [&](const RegisterTile& sums, const Dim& lane) {
        sums.for_each([&](int64_t row, int64_t vector) {
          b_.store(spilled_,
                   (strip.skipped + row) * layout_.columns + vector * tiling_.lanes + lane,
                   sums.get(row, vector));
        });
      });
    };
    if (tiling_.prefetch_results) {
      b_.branch(is_last_chunk(tile), [&] {
        b_.serial("row", rows, [&](const Dim& row) { prefetch_results(tile, row); });
      });
    }
    const int64_t low = parts(tile.rows, 3);
    const int64_t most_strips = (tile.rows - 1) / low;
    const auto spill_rows = [&] {
      if (most_strips == 0 || typical_count(tiles_) >= kManyTiles) return spill(tile);
      b_.branch(
          b_.less(most_strips * low, rows), [&] { spill(tile); },
          [&] {
            b_.serial("strip", min(ceil_div(rows, low), most_strips),
                      [&](const Dim& strip) { spill({tile, tile.index, low, strip * low}); });
          });
    };
    b_.branch(
        b_.less(streams_weights() ? shape_.rows : 2, 2),
        [&] { spill({tile, tile.index, 1, 0, true}); }, spill_rows);
    b_.serial("row", rows, [&](const Dim& row) {
      b_.vector(tiling_.lanes, tiling_.lanes, [&](const Dim& lane) {
        const RegisterTile sums(b_, shape_.dtype, 1, vectors_of(tile));
        sums.for_each([&](int64_t, int64_t vector) {
          sums.set(0, vector,
                   b_.load(spilled_, row * layout_.columns + vector * tiling_.lanes + lane));
        });
        end_chunk({tile, tile.index, 1, row}, sums, lane);
      });
    });
  }

  void write_tile(const GemmTile& tile) {
    if (tiling_.prefetch_results) {
      b_.branch(is_last_chunk(tile), [&] {
        for (int64_t row = 0; row < tile.rows; ++row) prefetch_results(tile, row);
      });
    }
    with_sums(tile,
              [&](const RegisterTile& sums, const Dim& lane) { end_chunk(tile, sums, lane); });
  }

  void with_sums(const GemmTile& tile,
                 const std::function<void(const RegisterTile&, const Dim& lane)>& use) {
    b_.vector(tiling_.lanes, tiling_.lanes, [&](const Dim& lane) {
      const RegisterTile sums(b_, shape_.dtype, tile.rows, vectors_of(tile));
      if (tile.is_only_row || (shape_.rows == 1 && streams_weights())) {
        sum_in_streams(sums, tile, lane);
      } else {
        sum_over_depth(sums, tile, lane);
      }
      use(sums, lane);
    });
  }

  // Keeps the partial sums, or runs the epilogue.
  void end_chunk(const GemmTile& tile, const RegisterTile& sums, const Dim& lane) {
    const Dim partial_row =
        tile.panel * block_rows_ + tile.index * tiling_.tile_rows + tile.skipped;
    const auto partial_index = [&](int64_t row, int64_t vector) {
      return (partial_row + row) * layout_.columns + vector * tiling_.lanes + lane;
    };
    // Adding the earlier chunks' sums last, rather than starting from them, rounds less.
    b_.branch(b_.less(0, tile.chunk), [&] {
      sums.for_each([&](int64_t row, int64_t vector) {
        const loop::Value earlier = b_.load(partial_, partial_index(row, vector));
        sums.set(row, vector, b_.compute(Op::Add, {earlier, sums.get(row, vector)}));
      });
    });
    b_.branch(
        b_.less(tile.chunk, layout_.chunks - 1),
        [&] {
          sums.for_each([&](int64_t row, int64_t vector) {
            b_.store(partial_, partial_index(row, vector), sums.get(row, vector));
          });
        },
        [&] {
          sums.for_each([&](int64_t row, int64_t vector) {
            const Dim column = vector * tiling_.lanes + lane;
            operands_.result(tile.batch, first_row(tile) + row, first_column(tile) + column,
                             sums.get(row, vector), b_.less(column, tile.width));
          });
        });
  }

  void sum_over_depth(const RegisterTile& sums, const GemmTile& tile, const Dim& lane) {
    const bool by_twos = tiling_.takes_matrices && mod(tile.depth.back(), 2) == 0;
    const int64_t stride = by_twos ? 2 : 1;
    b_.serial("tap", sdk::leading(tile.depth, 1), [&](const Index& outer) {
      const auto k_at = [&](const Dim& inner, int64_t step) {
        return sdk::extended(outer, {inner * stride + step});
      };
      const auto multiply_add = [&](const Dim& inner) {
        const auto element = [&](int64_t row, int64_t step) {
          return left(tile, row, k_at(inner, step));
        };
        const auto weights = [&](int64_t vector, int64_t step) {
          const Dim start = tile.panel_start + flat_k(k_at(inner, step)) * layout_.columns + lane;
          return b_.convert(Op::Cast, b_.load(right_, start + vector * tiling_.lanes),
                            shape_.dtype);
        };
        if (by_twos) return sums.add_matrices(element, weights);
        sums.add_products([&](int64_t row) { return element(row, 0); },
                          [&](int64_t vector) { return weights(vector, 0); }, shape_.words);
      };
      const Dim steps = floor_div(tile.depth.back(), stride);
      if (tiling_.unroll == 1) return in_runs(b_, steps, unroll_, multiply_add);
      unrolled(b_, steps, unroll_, multiply_add,
               [&](const Dim& inner) { prefetch_panel(tile, flat_k(k_at(inner, 0))); });
    });
    if (by_twos) sums.separate_rows();
    if (shape_.words == sdk::Words::Halves) sums.add_halves();
  }

  bool streams_weights() const {
    return operands_.weights && tiling_.prefetch_weights && shape_.depth.size() == 1 &&
           shape_.words == sdk::Words::None;
  }

  // One row waits on memory, which a core reads fastest in a few streams, with no prefetch
  // instructions. Each stream is a part of K.
  void sum_in_streams(const RegisterTile& sums, const GemmTile& tile, const Dim& lane) {
    constexpr int64_t kStreams = 3;
    const RegisterTile streams(b_, shape_.dtype, kStreams, vectors_of(tile));
    const auto add = [&](int64_t stream, int64_t vector, const Dim& k) {
      const Dim at = tile.panel_start + k * layout_.columns + vector * tiling_.lanes + lane;
      const loop::Value weight = b_.convert(Op::Cast, b_.load(right_, at), shape_.dtype);
      streams.set(
          stream, vector,
          b_.compute(Op::MulAdd, {left(tile, 0, {k}), weight, streams.get(stream, vector)}));
    };
    const Dim length = floor_div(tile.depth[0], kStreams * kDepthRun) * kDepthRun;
    b_.serial("k", length, [&](const Dim& k) {
      streams.for_each(
          [&](int64_t stream, int64_t vector) { add(stream, vector, stream * length + k); });
    });
    b_.serial("k", tile.depth[0] - kStreams * length, [&](const Dim& k) {
      sums.for_each([&](int64_t, int64_t vector) { add(0, vector, kStreams * length + k); });
    });
    streams.for_each([&](int64_t stream, int64_t vector) {
      sums.set(0, vector, b_.compute(Op::Add, {sums.get(0, vector), streams.get(stream, vector)}));
    });
  }

  // An element of the left operand. `r` counts within the tile, and `k` within the chunk.
  loop::Value left(const GemmTile& tile, int64_t r, Index k) {
    if (stages_left_) {
      return b_.load(left_, left_position(tile.index, tile.skipped + r, k[0], tiling_.depth_chunk));
    }
    k[0] = first_k(tile) + k[0];
    if (packs_left_) {
      const Dim earlier = flatten_index(left_batch(tile), operands_.left_batch) * tiles_;
      return b_.load(left_, left_position(earlier + tile.first_tile + tile.index, tile.skipped + r,
                                          k[0], shape_.depth[0]));
    }
    Dim row = first_row(tile) + r;
    if (r > 0 && !shape_.rows.is_constant()) row = min(row, shape_.rows - 1);
    return operands_.left(left_batch(tile), row, k);
  }

  // The tiles of a block share the prefetching of the next panel: each fetches `share` elements for
  // each iteration of K. With a symbolic M the last tile may be short and finish early, so a tile's
  // share is proportional to its height.
  void prefetch_panel(const GemmTile& tile, const Dim& k) {
    if (!right_is_packed_ || !tiling_.prefetch_weights) return;
    const int64_t columns = layout_.columns;
    const auto share_of = [&](int64_t height) {
      return shape_.rows.is_constant()
                 ? ceil_div(columns, max(min(tiles_, tiling_.block_tiles), 1))
                 : ceil_div(columns * height,
                            max(min(shape_.rows, tiling_.block_tiles * tiling_.tile_rows), height));
    };
    const Dim share = share_of(tile.rows);
    // Where several tasks share a block, each goes through all its panels, and they fetch the next.
    const bool is_shared = task_tiles_ < tiling_.block_tiles;
    const Dim ahead_panels = is_shared ? layout_.chunks * tiling_.block_panels : 1;
    const Dim place =
        is_shared ? mod(tile.first_tile + tile.index, tiling_.block_tiles) : tile.index;
    const Dim next = tile.panel_start + ahead_panels * layout_.panel_size +
                     place * (layout_.panel_size / columns) * share_of(tiling_.tile_rows) +
                     k * share +
                     (layout_.panel_size / columns) * floor_div(tile.skipped, tile.rows) * share;
    // Prefetches at constant offsets need no registers of their own, so their number is fixed. For
    // a symbolic share, there are enough for a block of two full tiles.
    const int64_t covered =
        share.is_constant()
            ? share.constant()
            : std::min(most(share), parts(columns * tile.rows, 2 * tiling_.tile_rows));
    for (int64_t ahead = 0; ahead < covered * unroll_; ahead += kCacheLineBytes / right_bytes_) {
      b_.prefetch(right_, next + ahead);
    }
  }

  // Prefetches what the epilogue reads and writes, so that those lines arrive during the K loop.
  void prefetch_results(const GemmTile& tile, const Dim& row) {
    const loop::Value nothing = b_.literal(shape_.dtype, 0.0);
    writer_.prefetch_instead([&] {
      for (int64_t column = 0; column < most(tile.width);
           column += kCacheLineBytes / size_of(shape_.dtype)) {
        operands_.result(tile.batch, first_row(tile) + row,
                         first_column(tile) + min(column, tile.width - 1), nothing, {});
      }
    });
  }

  loop::Value is_last_chunk(const GemmChunk& at) { return b_.less(layout_.chunks - 2, at.chunk); }
  int64_t vectors_of(const GemmPanel& at) const { return most(ceil_div(at.width, tiling_.lanes)); }
  Index left_batch(const GemmTask& at) const {
    return broadcast_index(at.batch, operands_.left_batch);
  }
  Dim block_tiles(const GemmTask& at) const { return min(tiles_ - at.first_tile, task_tiles_); }
  Dim first_k(const GemmChunk& at) const { return at.chunk * tiling_.depth_chunk; }
  Dim first_column(const GemmPanel& at) const {
    return (at.first_panel + at.panel) * layout_.columns;
  }
  Dim first_row(const GemmTile& at) const {
    return (at.first_tile + at.index) * tiling_.tile_rows + at.skipped;
  }
  Dim depth_of(const Dim& chunk) const {
    return min(shape_.depth[0] - chunk * tiling_.depth_chunk, tiling_.depth_chunk);
  }
  Dim flat_k(const Index& k) const { return flatten_index(k, shape_.depth); }

  sdk::KernelWriter& writer_;
  loop::Builder& b_;
  const GemmShape& shape_;
  const GemmTiling& tiling_;
  const GemmOperands& operands_;
  const PanelLayout layout_;
  // A kernel of its own packs the left operand, or each task stages its block, or neither happens.
  const bool packs_left_;
  const bool stages_left_;
  const int64_t task_tiles_;
  const int64_t block_rows_;
  const Dim tiles_;
  int64_t unroll_ = 1;

  BufferId left_ = 0;
  BufferId right_ = 0;
  BufferId partial_ = 0;
  // The sums of one tile, where M is symbolic.
  BufferId spilled_ = 0;
  // Whether `right_` holds all panels, rather than the one that a task is working on.
  bool right_is_packed_ = false;
  int64_t right_bytes_ = 0;
};

}  // namespace

void write_gemm(sdk::KernelWriter& writer, const GemmShape& shape, const GemmTiling& tiling,
                const GemmOperands& operands) {
  Gemm(writer, shape, tiling, operands).write();
}

}  // namespace tenon::cpu
