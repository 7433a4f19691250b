#include "tenon/sdk/gpu/fragments.h"

#include <algorithm>
#include <set>

#include "tenon/sdk/gpu/unit_tiling.h"

namespace tenon::sdk::gpu {
namespace {

using Digits = std::vector<FragmentLayout::Digit>;

// The row and the column to which a number's digits lead.
Index place_of(const Digits& digits, Dim number) {
  Index place{0, 0};
  for (const auto& [count, rows, columns] : digits) {
    place = {place[0] + mod(number, count) * rows, place[1] + mod(number, count) * columns};
    number = floor_div(number, count);
  }
  return place;
}

// Of each register, from a thread's first.
std::vector<Ints> register_places(const FragmentLayout& layout) {
  std::vector<Ints> places(count_of(layout.by_register));
  for (size_t i = 0; i < places.size(); ++i) places[i] = to_ints(place_of(layout.by_register, i));
  return places;
}

// The rows or the columns that a thread has of `size`.
Ints thread_lines(const FragmentLayout& layout, size_t axis, int64_t size) {
  std::set<int64_t> lines;
  for (int64_t first = 0; first < size; first += extents_of(layout)[axis]) {
    for (const Ints& place : register_places(layout)) lines.insert(first + place[axis]);
  }
  return {lines.begin(), lines.end()};
}

DType sums_dtype(DType factor) { return factor == DType::I32 ? DType::I32 : DType::F32; }

// `places` are lines and words of depth, each of a block.
Fragments load_blocks(Workgroups& groups, const SharedTile& tile,
                      const std::vector<Index>& places) {
  constexpr int64_t kBlockRows = 8;
  constexpr size_t kBlocks = 4;
  const int64_t threads = kBlockRows * kBlocks;
  const Dim row = mod(groups.thread, kBlockRows);
  const Dim is_odd = mod(floor_div(groups.thread, kBlockRows), 2);
  const Dim is_late = mod(floor_div(groups.thread, 2 * kBlockRows), 2);
  const int64_t packing = tile.word_lines * tile.word_depths;
  Fragments words;
  for (size_t i = 0; i < places.size(); i += kBlocks) {
    const auto own = [&](size_t axis) {
      const Dim& first = places[i][axis];
      return first + is_odd * (places[i + 1][axis] - first) +
             is_late * (places[i + 2][axis] - first);
    };
    const Dim position = tile.along_depth ? tile.position(groups.b, own(0) + row, own(1) * packing)
                                          : tile.position(groups.b, own(0), own(1) * packing + row);
    std::ranges::copy(groups.b.intrinsic(tile.along_depth ? kLoadBlocks : kLoadTransposedBlocks,
                                         std::vector(kBlocks, DType::U32), {}, threads,
                                         {{tile.buffer, position}}),
                      std::back_inserter(words));
  }
  return words;
}

}  // namespace

Fragments load_fragments(Workgroups& groups, const FragmentLayout& layout, const SharedTile& tile,
                         const Dim& first_line, int64_t lines, int64_t slice) {
  const Ints extents = extents_of(layout);
  std::vector<Index> places;
  for (int64_t line = 0; line < lines; line += extents[0]) {
    for (const Ints& place : register_places(layout)) {
      places.push_back({first_line + line + place[0], (slice * extents[1]) + place[1]});
    }
  }
  if (groups.limits.matrix_unit.loads_blocks && (tile.along_depth || tile.word_lines > 1)) {
    return load_blocks(groups, tile, places);
  }
  loop::Builder& b = groups.b;
  const Index own = place_of(layout.by_thread, groups.thread);
  Fragments words;
  for (const Index& place : places) {
    const Dim position =
        tile.position(b, place[0] + own[0], (place[1] + own[1]) * tile.word_depths);
    words.push_back(b.convert(Op::Bitcast, b.load(tile.buffer, position), DType::U32));
  }
  return words;
}

FragmentSums::FragmentSums(Workgroups& groups, DType factor, int64_t rows, int64_t columns)
    : groups_(groups),
      unit_(groups.limits.matrix_unit),
      factor_(factor),
      share_rows_(rows),
      share_columns_(columns),
      origin_(place_of(unit_.sums.by_thread, groups.thread)),
      rows_(thread_lines(unit_.sums, 0, rows)),
      columns_(thread_lines(unit_.sums, 1, columns)),
      sums_(groups.b, sums_dtype(factor), thread_rows() * thread_columns(), 0.0) {}

int64_t FragmentSums::slot(int64_t row, int64_t column) const {
  return ((std::ranges::find(rows_, row) - rows_.begin()) * thread_columns()) +
         (std::ranges::find(columns_, column) - columns_.begin());
}

void FragmentSums::add_product(const Fragments& left, const SharedTile& right,
                               int64_t slice) const {
  for (int64_t column = 0; column < share_columns_; column += kLeastUnitSide) {
    add_product(left, load_fragments(groups_, unit_.right, right, column, kLeastUnitSide, slice),
                column);
  }
}

void FragmentSums::add_product(const Fragments& left, const Fragments& right,
                               int64_t first_column) const {
  const Ints extents = extents_of(unit_.sums);
  const std::vector<Ints> places = register_places(unit_.sums);
  const int64_t across = std::ssize(right) / count_of(unit_.right.by_register);
  for (int64_t i = 0; i < share_rows_ / extents[0]; ++i) {
    for (int64_t n = 0; n < across; ++n) {
      // To and fro, so that each product shares a factor with the one before it.
      const int64_t j = i % 2 == 0 ? n : across - 1 - n;
      std::vector<loop::Value> operands;
      const auto take = [&](const Fragments& words, const FragmentLayout& layout, int64_t number) {
        const int64_t count = count_of(layout.by_register);
        std::copy_n(words.begin() + (number * count), count, std::back_inserter(operands));
      };
      take(left, unit_.left, i);
      take(right, unit_.right, j);
      Ints slots;
      for (const Ints& place : places) {
        slots.push_back(
            slot((i * extents[0]) + place[0], first_column + (j * extents[1]) + place[1]));
        operands.push_back(sums_[slots.back()]);
      }
      const std::vector<loop::Value> sums = groups_.b.intrinsic(
          multiply_fragments(factor_), std::vector(slots.size(), sums_dtype(factor_)), operands,
          threads_of(unit_));
      for (size_t r = 0; r < slots.size(); ++r) sums_.set(slots[r], sums[r]);
    }
  }
}

loop::Value FragmentSums::across_row(loop::Value value, const Combine& combine) const {
  int64_t distance = 1;
  for (const FragmentLayout::Digit& digit : unit_.sums.by_thread) {
    for (const int64_t end = distance * digit.count; distance < end; distance *= 2) {
      if (digit.columns != 0) value = combine(value, groups_.b.shuffle(value, distance));
    }
  }
  return value;
}

Fragments FragmentSums::as_left_factor(int64_t slice) const {
  loop::Builder& b = groups_.b;
  const Ints extents = extents_of(unit_.left);
  const std::optional<int64_t> partner = pairing_distance(unit_);
  Fragments words;
  for (int64_t first_row = 0; first_row < share_rows_; first_row += extents[0]) {
    for (const Ints& place : register_places(unit_.left)) {
      const int64_t row = first_row + place[0];
      const int64_t column = 2 * ((slice * extents[1]) + place[1]);
      std::vector<loop::Value> pair{sums_[slot(row, column)]};
      if (partner == 0) {
        pair.push_back(sums_[slot(row, column + 1)]);
      } else {
        const loop::Value other = b.shuffle(pair[0], partner.value());
        const loop::Value is_even = b.less(origin_[1], 1);
        pair = {b.compute(Op::Select, {is_even, pair[0], other}),
                b.compute(Op::Select, {is_even, other, pair[0]})};
      }
      words.push_back(b.intrinsic(narrow_pair(factor_), {DType::U32}, pair).front());
    }
  }
  return words;
}

void FragmentSums::for_each(const Index& origin, const Shape& extents,
                            const VisitSum& visit) const {
  int64_t run = 1;
  while (run < thread_columns() && columns_[run] == run) ++run;
  std::vector<loop::Value> sums(run);
  for (int64_t i = 0; i < thread_rows(); ++i) {
    for (int64_t j = 0; j < thread_columns(); j += run) {
      for (int64_t lane = 0; lane < run; ++lane) sums[lane] = get(i, j + lane);
      visit_run(groups_.b, {origin[0] + row(i), origin[1] + column(j)}, extents, sums, visit);
    }
  }
}

}  // namespace tenon::sdk::gpu
