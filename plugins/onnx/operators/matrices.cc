// Matrix products and determinants.
#include <cmath>

#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/einsum.h"
#include "tenon/sdk/frontend/sparse.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

Results import_matmul(Call& call) {
  const Value a = require_rank(call.input(0), 1);
  const std::vector<Value> factors =
      call.sizes().stretch_together({a, require_rank(call.input(1), 1)}, 2);
  return product_of(factors[0], factors[1]);
}

Results import_gemm(Call& call) {
  const auto matrix = [&](size_t index, std::string_view transposed) {
    const Value x = require_rank(call.input(index), 1);
    if (index == 1 || call.opset() < 29) require_count("a matrix's shape", x.rank(), 2);
    return call.flag(transposed) && x.rank() > 1 ? transpose_matrix(x) : x;
  };
  const auto scaled = [&](Value x, std::string_view name) {
    const double factor = call.real(name, 1);
    if (!is_float(x.dtype()) && factor != std::trunc(factor)) {
      fail("{}={} is not supported on integers", name, factor);
    }
    return factor == 1 ? x : x * factor;
  };
  const Value a = matrix(0, "transA");
  const Value product = scaled(product_of(a, matrix(1, "transB")), "alpha");
  if (call.real("beta", 1) != 0 && call.has_input(2))
    return fold(Op::Add, call.sizes().stretch_together({product, scaled(call.input(2), "beta")}));
  call.ignore_input(2);
  return product;
}

// The rows are sorted by their groups, and each group multiplies only its own.
Results import_grouped_matmul(Call& call) {
  Graph& graph = call.graph();
  const Value x = call.float_input(0);
  const Value given = call.input(1);
  const Value chosen = cast(call.input(2), DType::I64);
  require_count("the input's shape", x.rank(), 2);
  require_count("the weights' shape", given.rank(), 3);
  require_count("the indices' shape", chosen.rank(), 2);
  const Value weights = call.flag("transB") ? transpose_matrix(given) : given;
  require_same_size(x.shape()[0], chosen.shape()[0], "the indices do not fit the rows");
  require_same_size(x.shape()[1], weights.shape()[1], "the weights do not fit the rows");
  const Value groups = flatten_from(chosen, 0);
  const Dim count = groups.shape()[0];
  const Value zeros = broadcast(zero_like(x), {count, weights.shape()[2]});
  const Shape shape = chosen.shape() + Shape{weights.shape()[2]};
  call.ignore_input(3);
  if (element_count(shape) == 0) return reshape(zeros, shape);

  const Value order = arg_sort(groups, 0, count, false);
  const Value rows = gather(x, order / dim_like(order, chosen.shape()[1]), 0);
  const Value ends = search_sorted(gather(groups, order, 0),
                                   positions(graph, DType::I64, weights.shape()[0] + 1) + -1.0);
  const auto pass = [&](const Dim& group, const std::vector<Value>& products) {
    const Value first = row_at(ends, 0, group);
    const Dim start = min(set_dim(first, new_size(graph, "start", count)), count);
    const Dim length = min(
        set_dim(row_at(ends, 0, group + 1) - first, new_size(graph, "rows", count)), count - start);
    const Dim fitting = min(max(length, 0), count);
    Value y = matmul(slice_axis(rows, 0, start, fitting), row_at(weights, 0, group));
    if (call.has_input(3)) y = y + row_at(call.input(3), 0, group);
    return LoopPass{{update_slice(products[0], reshape(first, {1, 1}), y, 0)}};
  };
  const Value sorted =
      repeat(graph, {.count = weights.shape()[0], .initial = {zeros}}, pass).last[0];
  return reshape(scatter(Op::Scatter, zeros, unsqueeze(order, {1}), sorted, 0), shape);
}

// By Gaussian elimination with partial pivoting. Each step leaves a matrix one smaller.
Results import_det(Call& call) {
  constexpr int64_t kLargestSide = 256;
  Value x = require_rank(call.float_input(0), 2);
  const int64_t rows = x.rank() - 2;
  const int64_t columns = rows + 1;
  const Dim side = x.shape()[rows];
  require_same_size(side, x.shape()[columns], "the matrices must be square");
  if (side.constant() > kLargestSide) {
    fail("{} must hold square matrices of at most {} rows", to_string(x.type()), kLargestSide);
  }
  Value determinant = broadcast(one_like(x), dims_between(x, 0, rows) + Shape{1, 1});
  for (int64_t rest = side.constant() - 1; rest >= 0; --rest) {
    const Value top = slice_axis(x, rows, 0, 1);
    const Value at =
        position_of_extreme(Op::ReduceMax, abs(slice_axis(x, columns, 0, 1)), rows, false);
    const Value chosen = gather_elements(x, broadcast(at, top.shape()), rows);
    const Value pivot = slice_axis(chosen, columns, 0, 1);
    determinant = determinant * select(equal(at, zero_like(at)), pivot, -pivot);
    const Value row = positions(call.graph(), DType::I64, rest, rows, x.rank()) + 1.0;
    const Value others = select(equal(row, at), top, slice_axis(x, rows, 1, rest));
    const Value divisor = select(equal(pivot, zero_like(pivot)), one_like(pivot), pivot);
    x = slice_axis(others, columns, 1, rest) -
        slice_axis(others, columns, 0, 1) / divisor * slice_axis(chosen, columns, 1, rest);
  }
  return squeeze(determinant, {rows, columns});
}

Results import_einsum(Call& call) { return einsum(call.text("equation"), call.inputs()); }

Results import_sparse_matmul(Call& call) {
  return sparse_matmul({call.input(0), call.input(1), call.input(2)}, call.input(3));
}

// Its fourth input has a row for each of the matrix's columns, as the product's does.
Results import_sparse_transpose(Call& call) {
  const auto [values, columns, starts] = sparse_transpose(
      {call.input(0), call.input(1), call.input(2)}, require_rank(call.input(3), 1).shape()[0]);
  return std::vector{values, columns, starts};
}

constexpr Operator kMatrixOperators[] = {
    {"tenon.SparseMatMul", import_sparse_matmul},
    {"tenon.SparseTranspose", import_sparse_transpose},
    {"Det", import_det},
    {"Einsum", import_einsum},
    {"Gemm", import_gemm},
    {"GroupedMatMul", import_grouped_matmul},
    {"MatMul", import_matmul},
};

}  // namespace

std::span<const Operator> matrix_operators() { return kMatrixOperators; }

}  // namespace tenon::onnx
