// Copying a matrix from memory that runs along either of its axes.
#pragma once

#include "tenon/sdk/kernel_writer.h"

namespace tenon::cpu {

using ReadCell = std::function<loop::Value(const Dim& row, const Dim& column, loop::Predicate)>;
using WriteCell =
    std::function<void(const Dim& row, const Dim& column, loop::Value, loop::Predicate)>;

struct MatrixSource {
  DType dtype = DType::F32;
  Dim rows;
  Dim columns;
  ReadCell read;
  // Whether its memory runs down the columns, and not along the rows.
  bool is_transposed = false;
};

// Writes vectors that run along the rows. A transposed source is turned in registers, in squares of
// `lanes`, which is several times faster than gathering.
void copy_matrix(loop::Builder& b, int64_t lanes, const MatrixSource& source,
                 const WriteCell& write);

// A variable for probing an axis.
Symbol variable_over(const Dim& extent);

// What computing the elements of `shape` does along an axis.
sdk::KernelWriter::Accesses accesses_along(
    const sdk::KernelWriter& writer, const Shape& shape, size_t axis,
    const std::function<loop::Value(sdk::KernelWriter&, const Index&)>& compute);
// What reading an operand does along one of its axes, counted from the end as -1.
sdk::KernelWriter::Accesses accesses_along(const sdk::KernelWriter& writer, size_t operand,
                                           int64_t axis);

// Whether the operand's memory runs along the axis `down`, and not along `across`.
bool is_transposed(const sdk::KernelWriter& writer, size_t operand, int64_t down, int64_t across);

}  // namespace tenon::cpu
