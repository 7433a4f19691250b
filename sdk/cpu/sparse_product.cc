// A matmul that visits only the blocks of its weights that are not all zeros.
//
// for each tile of rows: note whether it is all finite, and transpose it if vectors hold rows
// for each chunk of columns and tile of rows, in parallel:
//   for each group of columns: sum its blocks in registers, and put the sums in scratch
//   run the epilogue over the scratch
#include "tenon/sdk/cpu/registers.h"
#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/sparse_layout.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/cpu/transposition.h"

namespace tenon::cpu {
namespace {

class SparseProduct {
  static constexpr int64_t kChunkColumns = 64;

 public:
  explicit SparseProduct(const Job& job)
      : writer_(job.writer()),
        b_(writer_.builder()),
        layout_(choose_sparse_layout(writer_.graph(), job.subject(), job.machine).value()),
        lanes_(job.machine.lanes(DType::F32)),
        height_(layout_.tile_rows),
        rows_(job.subject().type.shape[0]),
        columns_(job.subject().type.shape[1].constant()),
        depth_(writer_.operand_type(0).shape[1].constant()),
        tiles_(ceil_div(rows_, height_)),
        chunks_(parts(columns_, kChunkColumns)),
        chunk_groups_(kChunkColumns / layout_.width),
        checks_(job.program.add_temporary(DType::F32, tiles_)) {
    const SparseBlocks blocks =
        sparse_blocks(sdk::value_of_constant_view(writer_.graph(), job.subject().operands[1]),
                      layout_.width, chunks_ * chunk_groups_);
    starts_ = job.program.add_constant(blocks.starts);
    depths_ = job.program.add_constant(blocks.depths);
    values_ = job.program.add_constant(blocks.values);
    blocks_ = blocks.depths.size();
    if (layout_.is_across_rows)
      transposed_ = job.program.add_temporary(DType::F32, tiles_ * depth_ * height_);
  }

  void write() && {
    for_each_point(b_, {tiles_}, depth_ * height_ / 4, [&](const Index& at) { prepare(at[0]); });
    Program::Launch& preparation = launch(writer_.take());
    preparation.label = "pack";
    preparation.flops = 0;

    const int64_t cycles = (blocks_ * layout_.width / chunks_ + kChunkColumns) * height_ / lanes_;
    for_each_point(b_, {tiles_, chunks_}, cycles, [&](const Index& at) { multiply(at[0], at[1]); });
    Program::Launch& product = launch(std::move(writer_));
    product.label = "sparse_" + product.label;
    product.flops = 2 * rows_ * blocks_ * layout_.width;
  }

 private:
  Dim rows_in(const Dim& tile) const { return min(rows_ - tile * height_, height_); }
  // A last tile repeats the last row in place of those that it lacks.
  loop::Value left(const Dim& tile, const Dim& row, const Dim& k, loop::Predicate predicate = {}) {
    return writer_.read_stored_operand(0, min(tile * height_ + row, rows_ - 1) * depth_ + k,
                                       predicate);
  }
  loop::Value zero_if_finite(loop::Value x) { return b_.compute(Op::Sub, {x, x}); }
  loop::Value is_nan(loop::Value x) { return b_.compute(Op::Not, {b_.compute(Op::Equal, {x, x})}); }
  Dim place_of_sum(const Dim& row, const Dim& column) const {
    return layout_.is_across_rows ? column * height_ + row : row * kChunkColumns + column;
  }

  void prepare(const Dim& tile) {
    const loop::BufferId check = b_.allocate(loop::Scope::Register, DType::F32, lanes_);
    b_.vector(lanes_, lanes_,
              [&](const Dim& lane) { b_.store(check, lane, b_.literal(DType::F32, 0.0)); });
    b_.serial("row", rows_in(tile), [&](const Dim& row) {
      b_.vectorized(lanes_, depth_, [&](const Dim& k, const Dim& lane) {
        b_.store(check, lane,
                 b_.compute(Op::Add, {b_.load(check, lane), zero_if_finite(left(tile, row, k))}));
      });
    });
    b_.store(writer_.output(checks_), tile,
             combine_lanes(b_, check, lanes_, [&](loop::Value x, loop::Value y) {
               return b_.compute(Op::Add, {x, y});
             }));
    if (!layout_.is_across_rows) return;
    const auto read = [&](const Dim& k, const Dim& row, loop::Predicate inside) {
      return left(tile, row, k, inside);
    };
    copy_matrix(b_, lanes_, {DType::F32, depth_, height_, read, true},
                [&](const Dim& k, const Dim& row, loop::Value x, loop::Predicate inside) {
                  b_.store(writer_.output(transposed_), (tile * depth_ + k) * height_ + row, x,
                           inside);
                });
  }

  void multiply(const Dim& tile, const Dim& chunk) {
    sums_ = b_.allocate(loop::Scope::Scratch, DType::F32, height_ * kChunkColumns);
    b_.serial("group", chunk_groups_, [&](const Dim& group) { sum_group(tile, chunk, group); });
    b_.branch(is_nan(b_.load(writer_.input(checks_), tile)), [&] {
      b_.serial("row", rows_in(tile), [&](const Dim& row) { spread_nan(tile, chunk, row); });
    });
    const auto read = [&](const Dim& row, const Dim& column, loop::Predicate inside) {
      return b_.load(sums_, place_of_sum(row, column), inside);
    };
    with_tile_size(b_, chunk, kChunkColumns, columns_, [&](const Dim& width) {
      copy_matrix(b_, lanes_, {DType::F32, rows_in(tile), width, read, layout_.is_across_rows},
                  [&](const Dim& row, const Dim& column, loop::Value sum, loop::Predicate inside) {
                    writer_.write_result({tile * height_ + row, chunk * kChunkColumns + column},
                                         sum, inside);
                  });
    });
  }

  loop::Value number(sdk::Storage table, const Dim& at) {
    return b_.convert(Op::Cast, b_.load(writer_.input(table), at), DType::I64);
  }
  // The number of a group's first block, and how many it has.
  std::pair<Dim, Dim> blocks_of(const Dim& group) {
    const loop::Value first = number(starts_, group);
    const loop::Value end = number(starts_, group + 1);
    return {b_.bind("first", first, {0, blocks_ - 1}),
            b_.bind("count", b_.compute(Op::Sub, {end, first}), {0, depth_})};
  }
  Dim depth_of(const Dim& block) { return b_.bind("k", number(depths_, block), {0, depth_ - 1}); }

  // The register tile's rows are the numbers that are broadcast: weights, or else inputs.
  void sum_group(const Dim& tile, const Dim& chunk, const Dim& group) {
    const bool is_across = layout_.is_across_rows;
    const auto [first, count] = blocks_of(chunk * chunk_groups_ + group);
    b_.vector(lanes_, lanes_, [&, first = first, count = count](const Dim& lane) {
      const RegisterTile sums(b_, DType::F32, is_across ? layout_.width : height_,
                              (is_across ? height_ : layout_.width) / lanes_);
      b_.serial("block", count, [&](const Dim& block) {
        const Dim k = depth_of(first + block);
        const auto weight = [&](const Dim& column) {
          return b_.load(writer_.input(values_), (first + block) * layout_.width + column);
        };
        sums.add_products([&](int64_t i) { return is_across ? weight(i) : left(tile, i, k); },
                          [&](int64_t vector) {
                            const Dim along = vector * lanes_ + lane;
                            if (!is_across) return weight(along);
                            return b_.load(writer_.input(transposed_),
                                           (tile * depth_ + k) * height_ + along);
                          });
      });
      sums.for_each([&](int64_t i, int64_t vector) {
        const Dim along = vector * lanes_ + lane;
        const Dim column = group * layout_.width;
        b_.store(sums_,
                 is_across ? place_of_sum(along, column + i) : place_of_sum(i, column + along),
                 sums.get(i, vector));
      });
    });
  }

  // In the dense product, an infinity or a NaN that meets a zero gives NaN. A group has skipped
  // one if its blocks meet fewer than the row holds.
  void spread_nan(const Dim& tile, const Dim& chunk, const Dim& row) {
    const auto count_among = [&](const Dim& count, const std::function<Dim(const Dim&)>& depth) {
      const RegisterTile total(b_, DType::I32, 1, 1, int64_t{0});
      b_.serial("i", count, [&](const Dim& i) {
        const loop::Value is_odd = is_nan(zero_if_finite(left(tile, row, depth(i))));
        total.set(0, 0,
                  b_.compute(Op::Add, {total.get(0, 0), b_.convert(Op::Cast, is_odd, DType::I32)}));
      });
      return total.get(0, 0);
    };
    const loop::Value in_row = count_among(depth_, std::identity());
    b_.serial("group", chunk_groups_, [&](const Dim& group) {
      const std::pair<Dim, Dim> blocks = blocks_of(chunk * chunk_groups_ + group);
      const loop::Value met =
          count_among(blocks.second, [&](const Dim& i) { return depth_of(blocks.first + i); });
      b_.branch(b_.compute(Op::Less, {met, in_row}), [&] {
        b_.serial("column", layout_.width, [&](const Dim& column) {
          b_.store(sums_, place_of_sum(row, group * layout_.width + column),
                   b_.literal(DType::F32, std::numeric_limits<double>::quiet_NaN()));
        });
      });
    });
  }

  sdk::KernelWriter writer_;
  loop::Builder& b_;
  const SparseLayout layout_;
  const int64_t lanes_;
  const int64_t height_;
  const Dim rows_;
  const int64_t columns_;
  const int64_t depth_;
  const Dim tiles_;
  const int64_t chunks_;
  const int64_t chunk_groups_;
  int64_t blocks_ = 0;
  // For each tile: 0 if it is all finite, and else NaN.
  sdk::Storage checks_;
  sdk::Storage transposed_;
  sdk::Storage starts_;
  sdk::Storage depths_;
  sdk::Storage values_;
  loop::BufferId sums_ = 0;
};

}  // namespace

void write_sparse_product(const Job& job) { SparseProduct(job).write(); }

}  // namespace tenon::cpu
