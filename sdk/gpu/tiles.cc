#include "tenon/sdk/gpu/tiles.h"

#include <algorithm>
#include <array>

#include "tenon/sdk/gpu/fragments.h"

namespace tenon::sdk::gpu {
namespace {

constexpr int64_t kBlock = 4;

// The place of the i-th of a thread's `count` lines, as one of `threads` threads.
Dim spread(const Dim& i, int64_t count, const Dim& thread, int64_t threads) {
  const int64_t block = std::min(count, kBlock);
  return (floor_div(i, block) * threads + thread) * block + mod(i, block);
}

SharedTile shared_tile(const Tile& tile, int64_t lines, int64_t thread_lines, int64_t depth,
                       bool along_depth) {
  return {lines, depth, along_depth, std::min(thread_lines, kBlock),
          (along_depth ? depth : lines) + tile.padding(along_depth)};
}

}  // namespace

Matrix rows_of(const Job& job, size_t operand, const Index& batch) {
  const Shape& shape = job.operand_shape(operand);
  return {second_last(shape), shape.back(), true,
          [operand, own = broadcast_index(batch, leading(shape, 2))](
              KernelWriter& writer, const Dim& line, const Dim& k, loop::Predicate predicate) {
            return writer.read_operand(operand, extended(own, {line, k}), predicate);
          }};
}

Matrix columns_of(const Job& job, size_t operand, const Index& batch) {
  const Matrix rows = rows_of(job, operand, batch);
  return {
      rows.depth, rows.lines, false,
      [read = rows.read](KernelWriter& writer, const Dim& line, const Dim& k,
                         loop::Predicate predicate) { return read(writer, k, line, predicate); }};
}

Matrix oriented(const Job& job, Matrix matrix) {
  const Shape shape{matrix.lines, matrix.depth};
  const auto is_contiguous = [&](bool along_depth) {
    const size_t axis = along_depth ? 1 : 0;
    const auto read = [&](KernelWriter& writer, const Index& at) {
      return matrix.read(writer, at[0], at[1], {});
    };
    return shape[axis] != 1 && job.probe(shape, axis, read).contiguous;
  };
  if (!is_contiguous(matrix.along_depth) && is_contiguous(!matrix.along_depth)) {
    matrix.along_depth = !matrix.along_depth;
  }
  return matrix;
}

Matrix in_pairs(const Matrix& matrix) {
  const auto read = [matrix](KernelWriter& writer, const Dim& line, const Dim& pair,
                             loop::Predicate predicate) {
    loop::Builder& b = writer.builder();
    const auto bits = [&](const Dim& k, loop::Predicate where) {
      const loop::Value half = b.convert(Op::Cast, matrix.read(writer, line, k, where), DType::F16);
      return b.convert(Op::Cast, b.convert(Op::Bitcast, half, DType::U16), DType::U32);
    };
    const loop::Value has_second = mod(matrix.depth, 2) == 0 ? b.literal(DType::Bool, int64_t{1})
                                                             : b.less(2 * pair + 1, matrix.depth);
    const loop::Value first = bits(2 * pair, predicate);
    const loop::Value second =
        b.compute(Op::Select, {has_second, bits(2 * pair + 1, b.both(predicate, has_second)),
                               b.literal(DType::U32, int64_t{0})});
    const loop::Value high = b.compute(Op::ShiftLeft, {second, b.literal(DType::U32, int64_t{16})});
    return b.convert(Op::Bitcast, b.compute(Op::Or, {first, high}), DType::F32);
  };
  return {matrix.lines, ceil_div(matrix.depth, 2), matrix.along_depth, read};
}

SharedTile SharedTile::left(const Tile& tile, int64_t depth, bool along_depth) {
  return shared_tile(tile, tile.rows, tile.thread_rows, depth, along_depth);
}

SharedTile SharedTile::right(const Tile& tile, int64_t depth, bool along_depth) {
  return shared_tile(tile, tile.columns, tile.thread_columns, depth, along_depth);
}

SharedTile SharedTile::at(loop::BufferId in, const Dim& start) const {
  SharedTile placed = *this;
  placed.buffer = in;
  placed.offset = start;
  return placed;
}

// Whole lines are dealt out so that those which neighbouring threads read together are neighbours.
Dim SharedTile::position(const Dim& line, const Dim& k) const {
  if (!along_depth) return offset + k * stride + line;
  return offset + (mod(line, block) * (lines / block) + floor_div(line, block)) * stride + k;
}

TileCopy::TileCopy(Workgroups& groups, Matrix matrix, const SharedTile& tile)
    : groups_(groups),
      matrix_(std::move(matrix)),
      tile_(tile),
      width_(tile.along_depth ? std::min(vector_width(matrix_.depth), vector_width(tile.depth))
                              : std::min(vector_width(matrix_.lines), vector_width(tile.lines))),
      pieces_(ceil_div(tile.lines * tile.depth, width_ * groups.threads).constant()),
      fetched_(groups.b, groups.writer.subject().type.dtype, pieces_ * width_, 0.0) {}

TileCopy::Piece TileCopy::piece(int64_t number) const {
  const Dim first = (number * groups_.threads + groups_.thread) * width_;
  const int64_t length = tile_.along_depth ? tile_.depth : tile_.lines;
  const Dim run = floor_div(first, length);
  const Dim within = mod(first, length);
  const int64_t blocks = tile_.lines / tile_.block;
  return {
      .line = tile_.along_depth ? mod(run, blocks) * tile_.block + floor_div(run, blocks) : within,
      .k = tile_.along_depth ? within : run,
      .position = tile_.offset + run * tile_.stride + within,
      .exists = groups_.b.less(first, tile_.lines * tile_.depth)};
}

void TileCopy::fetch(const Dim& first_line, const Dim& first_k) const {
  loop::Builder& b = groups_.b;
  for (int64_t number = 0; number < pieces_; ++number) {
    const Piece part = piece(number);
    Dim line = first_line + part.line;
    Dim k = first_k + part.k;
    const loop::Value inside = b.compute(
        Op::And,
        {part.exists, b.compute(Op::And, {b.less(line, matrix_.lines), b.less(k, matrix_.depth)})});
    Dim& moving = tile_.along_depth ? k : line;
    for (int64_t lane = 0; lane < width_; ++lane, moving = moving + 1) {
      const loop::Value element = matrix_.read(groups_.writer, line, k, b.both(inside, {}));
      fetched_.set((number * width_) + lane,
                   b.compute(Op::Select, {inside, element, b.literal(element.dtype, 0.0)}));
    }
  }
}

void TileCopy::commit(const Dim& shift) const {
  for (int64_t number = 0; number < pieces_; ++number) {
    const Piece part = piece(number);
    for (int64_t lane = 0; lane < width_; ++lane) {
      groups_.b.store(tile_.buffer, shift + part.position + lane,
                      fetched_[(number * width_) + lane], part.exists);
    }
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
  if (!tile.has_fragments) return;
  const Dim run = floor_div(thread, kFragmentThreads);
  const int64_t runs_across = tile.threads_across() / Tile::kRunColumns;
  down_ = floor_div(run, runs_across) * Tile::kRunRows +
          mod(floor_div(thread, Tile::kRunColumns), Tile::kRunRows);
  across_ = mod(run, runs_across) * Tile::kRunColumns + mod(thread, Tile::kRunColumns);
}

Dim Sums::row(const Dim& i) const {
  return spread(i, tile_.thread_rows, down_, tile_.rows / tile_.thread_rows);
}

Dim Sums::column(const Dim& j) const {
  return spread(j, tile_.thread_columns, across_, tile_.threads_across());
}

void Sums::add_product(const SharedTile& left, const SharedTile& right, bool are_pairs) const {
  constexpr int64_t kMostUnrolledProducts = 1024;
  if (tile_.has_fragments) return add_fragments(left, right, are_pairs ? DType::U32 : DType::F32);
  loop::Builder& b = groups_.b;
  const int64_t depth = left.depth / tile_.slices;
  const int64_t width = vector_width(depth);
  const bool unrolls = depth * tile_.thread_rows * tile_.thread_columns <= kMostUnrolledProducts;
  const auto kind = unrolls ? loop::LoopKind::Unrolled : loop::LoopKind::Serial;
  b.loop(kind, "k", depth / width, [&](const Dim& vector) {
    for (int64_t lane = 0; lane < width; ++lane) {
      const Dim k = slice_ * depth + vector * width + lane;
      std::vector<loop::Value> columns(tile_.thread_columns);
      for (int64_t j = 0; j < tile_.thread_columns; ++j) {
        columns[j] = b.load(right.buffer, right.position(column(j), k));
      }
      for (int64_t i = 0; i < tile_.thread_rows; ++i) {
        const loop::Value factor = b.load(left.buffer, left.position(row(i), k));
        for (int64_t j = 0; j < tile_.thread_columns; ++j) {
          set(i, j, b.compute(Op::MulAdd, {factor, columns[j], get(i, j)}));
        }
      }
    }
  });
}

// A fragment may be made of any rows, columns and depths. These are chosen so that a thread's sums
// are where they are without fragments, and its factors are vectors in distinct banks: its depths
// are neighbours, and two fragments share each of its blocks of columns, taking every other one.
void Sums::add_fragments(const SharedTile& left, const SharedTile& right, DType factor) const {
  loop::Builder& b = groups_.b;
  const Dim g = mod(floor_div(groups_.thread, Tile::kRunColumns), Tile::kRunRows);
  const Dim t = mod(groups_.thread, Tile::kRunColumns);
  const int64_t depth = left.depth / tile_.slices;
  for (int64_t done = 0; done < depth; done += Tile::kRunDepth) {
    const Dim first_k = slice_ * depth + done;
    const auto load = [&](const SharedTile& tile, const Dim& line) {
      std::array<loop::Value, 2> factors;
      for (int64_t k = 0; k < 2; ++k) {
        const loop::Value held = b.load(tile.buffer, tile.position(line, first_k + 2 * t + k));
        factors[k] = b.convert(Op::Bitcast, held, factor);
      }
      return factors;
    };
    std::vector<std::array<loop::Value, 2>> rows(tile_.thread_rows);
    for (int64_t i = 0; i < tile_.thread_rows; ++i) rows[i] = load(left, row(i));
    for (int64_t fragment = 0; fragment < tile_.thread_columns / 2; ++fragment) {
      const int64_t j = (fragment / 2 * kBlock) + (fragment % 2);
      const auto columns = load(right, column(j) - kBlock * t + 2 * g);
      for (int64_t i = 0; i < tile_.thread_rows; i += 2) {
        const std::vector<loop::Value> sums =
            b.intrinsic(kMultiplyFragments, std::vector(4, DType::F32),
                        {rows[i][0], rows[i + 1][0], rows[i][1], rows[i + 1][1], columns[0],
                         columns[1], get(i, j), get(i, j + 2), get(i + 1, j), get(i + 1, j + 2)},
                        kFragmentThreads);
        for (int64_t n = 0; n < std::ssize(sums); ++n) set(i + (n / 2), j + (n % 2 * 2), sums[n]);
      }
    }
  }
}

void Sums::visit_block(const Index& at, const Shape& extents, const std::vector<loop::Value>& sums,
                       const Visit& visit) const {
  loop::Builder& b = groups_.b;
  const int64_t width = std::min(vector_width(extents[1]), std::ssize(sums));
  for (int64_t first = 0; first < std::ssize(sums); first += width) {
    const loop::Value inside =
        b.compute(Op::And, {b.less(at[0], extents[0]), b.less(at[1] + first, extents[1])});
    b.branch(inside, [&] {
      for (int64_t j = first; j < first + width; ++j) visit({at[0], at[1] + j}, sums[j]);
    });
  }
}

void Sums::for_each(const Index& origin, const Shape& extents, const Visit& visit) const {
  std::vector<loop::Value> block(std::min(tile_.thread_columns, kBlock));
  for (int64_t i = 0; i < tile_.thread_rows; ++i) {
    for (int64_t j = 0; j < tile_.thread_columns; j += std::ssize(block)) {
      for (int64_t lane = 0; lane < std::ssize(block); ++lane) block[lane] = get(i, j + lane);
      visit_block({origin[0] + row(i), origin[1] + column(j)}, extents, block, visit);
    }
  }
}

// The threads that have the same share each put out all their blocks of sums, and then take the
// totals of some. As many rows as there is room for go at once.
void Sums::for_each_total(loop::BufferId shared, int64_t room, const Index& origin,
                          const Shape& extents, const Visit& visit) const {
  loop::Builder& b = groups_.b;
  const int64_t width = std::min(tile_.thread_columns, kBlock);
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
        visit_block({origin[0] + row(first_row + floor_div(block, blocks_in_row)),
                     origin[1] + column(mod(block, blocks_in_row) * width)},
                    extents, totals, visit);
      });
    }
  }
}

}  // namespace tenon::sdk::gpu
