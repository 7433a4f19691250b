#include "tenon/sdk/gpu/shared_tile.h"

#include <algorithm>
#include <numeric>

namespace tenon::sdk::gpu {
namespace {

SharedTile padded_tile(DType dtype, int64_t lines, int64_t thread_lines, int64_t depth,
                       bool along_depth) {
  return {.dtype = dtype,
          .lines = lines,
          .depth = depth,
          .along_depth = along_depth,
          .block = std::min(thread_lines, Tile::kBlock),
          .padding = along_depth ? Tile::kPadding : 0};
}

}  // namespace

SharedTile SharedTile::left(const Tile& tile, DType dtype, int64_t depth, bool along_depth) {
  return padded_tile(dtype, tile.rows, tile.thread_rows, depth, along_depth);
}

SharedTile SharedTile::right(const Tile& tile, DType dtype, int64_t depth, bool along_depth) {
  return padded_tile(dtype, tile.columns, tile.thread_columns, depth, along_depth);
}

// A fragment's words hold neighbouring depths. Those that lie apart in memory are brought together
// as they are copied, unless the unit's loads can do that.
SharedTile SharedTile::packed(const MatrixUnit& unit, DType factor, int64_t lines, int64_t depth,
                              bool along_depth) {
  const int64_t packing = 4 / size_of(factor);
  const bool packs_lines = !along_depth && (unit.loads_blocks || unit.is_opaque()) && packing == 2;
  return {.dtype = factor,
          .lines = lines,
          .depth = depth,
          .along_depth = along_depth,
          .word_lines = packs_lines ? packing : 1,
          .word_depths = packs_lines ? 1 : packing,
          .padding = unit.is_opaque() ? Tile::kPadding : 0,
          .is_swizzled = !unit.is_opaque()};
}

SharedTile SharedTile::at(loop::BufferId in, const Dim& start) const {
  SharedTile placed = *this;
  placed.buffer = in;
  placed.offset = start;
  return placed;
}

// Whole lines are dealt out so that those which neighbouring threads read together are neighbours.
Index SharedTile::element_at(const Dim& row, const Dim& word) const {
  if (!along_depth) return {word * word_lines, row * word_depths};
  const int64_t blocks = lines / block;
  return {mod(row, blocks) * block + floor_div(row, blocks), word * word_depths};
}

Dim SharedTile::position(loop::Builder& builder, const Dim& line, const Dim& k) const {
  const Dim word = floor_div(k, word_depths);
  if (!along_depth) return position_in_row(builder, word, floor_div(line, word_lines));
  return position_in_row(builder, mod(line, block) * (lines / block) + floor_div(line, block),
                         word);
}

// The banks span eight vectors of 16 bytes. A row's vectors change places by its number, so that
// the same vector of eight neighbouring rows lies in all the banks.
Dim SharedTile::position_in_row(loop::Builder& builder, const Dim& row, const Dim& word) const {
  constexpr int64_t kVectorWords = 4;
  constexpr int64_t kBankVectors = 8;
  const Dim start = offset + row * pitch();
  const int64_t span = std::gcd(row_words() / kVectorWords, kBankVectors);
  if (!is_swizzled || span == 1) return start + word;

  Dim key = mod(floor_div(row, kBankVectors / span), span);
  // Single words are read two vectors at a time, from four rows.
  if (!along_depth && word_lines == 1) key = 2 * mod(floor_div(row, kBankVectors / span), span / 2);
  const Dim vector = floor_div(word, kVectorWords);
  const loop::Value moved = builder.compute(
      Op::Xor,
      {builder.index_value(mod(vector, span), DType::I32), builder.index_value(key, DType::I32)});
  return start +
         (floor_div(vector, span) * span + builder.bind("vector", moved, {0, span - 1})) *
             kVectorWords +
         mod(word, kVectorWords);
}

}  // namespace tenon::sdk::gpu
