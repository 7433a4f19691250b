#include "tenon/sdk/gpu/matrix.h"

#include "tenon/sdk/short_floats.h"

namespace tenon::sdk::gpu {

DType factors_of(const Graph& graph, const Node& node, size_t count) {
  const DType first = source_dtype(graph, node.operands[0]);
  for (size_t i = 1; i < count; ++i) {
    if (source_dtype(graph, node.operands[i]) != first) return node.type.dtype;
  }
  return first;
}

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

}  // namespace tenon::sdk::gpu
