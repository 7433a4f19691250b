// Part of a product's operand in shared memory.
#pragma once

#include "tenon/sdk/gpu/product_tiling.h"
#include "tenon/sdk/gpu/workgroups.h"

namespace tenon::sdk::gpu {

// It is made of rows of words, which are the buffer's elements. Neighbours in a row are neighbours
// in the matrix too, so that it is written and read in vectors.
struct SharedTile {
  // For Sums: each word is an element, and rows are padded.
  static SharedTile left(const Tile& tile, DType dtype, int64_t depth, bool along_depth);
  static SharedTile right(const Tile& tile, DType dtype, int64_t depth, bool along_depth);
  // For a matrix unit: factors are packed into words. Rows are swizzled, or padded for an opaque
  // unit, whose loads take only a pitch.
  static SharedTile packed(const MatrixUnit& unit, DType factor, int64_t lines, int64_t depth,
                           bool along_depth);

  DType dtype = DType::F32;
  int64_t lines = 1;
  int64_t depth = 1;
  // Whether a row is a line.
  bool along_depth = true;
  // The neighbouring lines, or else depths, in one word.
  int64_t word_lines = 1;
  int64_t word_depths = 1;
  // So many neighbouring lines belong to one thread.
  int64_t block = 1;
  // The words after each row.
  int64_t padding = 0;
  bool is_swizzled = false;
  loop::BufferId buffer = 0;
  Dim offset;

  int64_t rows() const { return along_depth ? lines : depth / word_depths; }
  int64_t row_words() const { return along_depth ? depth / word_depths : lines / word_lines; }
  int64_t pitch() const { return row_words() + padding; }
  int64_t size() const { return rows() * pitch(); }
  SharedTile at(loop::BufferId in, const Dim& start) const;
  SharedTile shifted(const Dim& words) const { return at(buffer, offset + words); }

  // The line and the depth of the first element in a word of a row.
  Index element_at(const Dim& row, const Dim& word) const;
  // In the buffer, of a word of a row.
  Dim position_in_row(loop::Builder& builder, const Dim& row, const Dim& word) const;
  // The same, of the word that holds an element.
  Dim position(loop::Builder& builder, const Dim& line, const Dim& k) const;
};

}  // namespace tenon::sdk::gpu
