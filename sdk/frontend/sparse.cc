#include "tenon/sdk/frontend/sparse.h"

#include <algorithm>

#include "tenon/ir/composite.h"
#include "tenon/ir/ordering.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

constexpr std::string_view kSparseEncoding = "tenon.decode.sparse";
constexpr int64_t kMostDecodedElements = int64_t{1} << 24;

// Adds the matrix's tensors as the body's first inputs.
SparseMatrix as_inputs(Graph& body, const SparseMatrix& matrix) {
  for (const Value part : {matrix.values, matrix.columns, matrix.starts}) {
    require_count("the shape of each part of a sparse matrix", part.rank(), 1);
  }
  if (!is_integer(matrix.columns.dtype()) || !is_integer(matrix.starts.dtype()))
    fail("a sparse matrix's columns and starts must be integers");
  require_same_size(matrix.values.shape()[0], matrix.columns.shape()[0],
                    "a sparse matrix must have a column for each value");
  return {body.add_input("values", matrix.values.type()),
          body.add_input("columns", matrix.columns.type()),
          body.add_input("starts", matrix.starts.type())};
}

Dim rows_of(const SparseMatrix& matrix) { return max(matrix.starts.shape()[0] - 1, 0); }

// I64, for each entry.
Value row_indices(const SparseMatrix& matrix) {
  const Value ends =
      slice_axis(matrix.starts, 0, matrix.starts.shape()[0] - rows_of(matrix), rows_of(matrix));
  return search_sorted(cast(ends, DType::I64),
                       positions(ends.graph(), DType::I64, matrix.values.shape()[0]));
}

Value sum_of_entries(Value values, Value rows, Value columns, const Dim& row_count, Value dense) {
  const Value terms = gather(dense, columns, 0) * unsqueeze(values, {1});
  const Value zeros = broadcast(zero_like(dense), {row_count, dense.shape()[1]});
  return scatter(Op::ScatterSum, zeros, unsqueeze(rows, {1}), terms, 0);
}

bool is_sparse_constant(const Node& node) { return as_composite(node, kSparseEncoding) != nullptr; }

// Of such a constant, or of its transpose.
std::optional<Value> times_dense(Value matrix, Value dense) {
  bool is_transposed = false;
  for (; matrix.op() == Op::Transpose; matrix = matrix.operand(0)) is_transposed = !is_transposed;
  if (!is_sparse_constant(matrix.node())) return std::nullopt;
  const Value places = matrix.operand(1);
  const Value width = dim_like(places, matrix.shape()[1]);
  std::array indices{places / width, operation(Op::Rem, {places, width})};
  const int first = is_transposed ? 1 : 0;
  require_same_size(matrix.shape()[1 - first], dense.shape()[0], "the matrices do not fit");
  return sum_of_entries(matrix.operand(0), indices.at(first), indices.at(1 - first),
                        matrix.shape()[first], dense);
}

}  // namespace

Value sparse_matmul(const SparseMatrix& matrix, Value dense) {
  require_count("the shape of the dense matrix", dense.rank(), 2);
  Composite product{.name = "tenon.sparse_matmul"};
  const SparseMatrix own = as_inputs(product.body, matrix);
  const Value result = sum_of_entries(own.values, row_indices(own), cast(own.columns, DType::I64),
                                      rows_of(own), product.body.add_input("dense", dense.type()));
  product.body.add_output("product", result.id());
  return add_composite(dense.graph(), std::move(product),
                       {matrix.values, matrix.columns, matrix.starts, dense})[0];
}

SparseMatrix sparse_transpose(const SparseMatrix& matrix, const Dim& columns) {
  Composite transposition{.name = "tenon.sparse_transpose"};
  Graph& body = transposition.body;
  const SparseMatrix own = as_inputs(body, matrix);
  // These gathers resolve negative indices, and check all.
  const Value keys = gather(positions(body, DType::I64, columns), cast(own.columns, DType::I64), 0);
  const Value rows =
      gather(positions(body, own.columns.dtype(), rows_of(own)), row_indices(own), 0);
  const Value order = arg_sort(keys, 0, keys.shape()[0], false);
  const Value starts =
      search_sorted(gather(keys, order, 0), positions(body, DType::I64, columns + 1) + -1.0);
  body.add_output("values", gather(own.values, order, 0).id());
  body.add_output("columns", gather(rows, order, 0).id());
  body.add_output("starts", cast(starts, own.starts.dtype()).id());
  const std::vector<Value> results = add_composite(matrix.values.graph(), std::move(transposition),
                                                   {matrix.values, matrix.columns, matrix.starts});
  return {results[0], results[1], results[2]};
}

Tensor dense_tensor(const Tensor& values, const Tensor& positions, const Ints& shape) {
  const int64_t width = size_of(values.dtype());
  return Tensor::make(values.dtype(), shape, [&](void* memory) {
    auto* const dense = static_cast<std::byte*>(memory);
    std::fill_n(dense, element_count(to_dims(shape)).constant() * width, std::byte{0});
    for (int64_t i = 0; i < values.size(); ++i) {
      std::ranges::copy(values.bytes().subspan(i * width, width),
                        dense + (positions.elements<int64_t>()[i] * width));
    }
  });
}

Value sparse_constant(Graph& graph, const Tensor& values, const Tensor& positions,
                      const Ints& shape) {
  Composite encoding{.name = std::string(kSparseEncoding)};
  const Value own = encoding.body.add_input("values", values.type());
  const Value places = encoding.body.add_input("positions", positions.type());
  const Value all = frontend::positions(encoding.body, DType::I64, element_count(to_dims(shape)));
  const Value nearest = maximum(search_sorted(places, all) + -1.0, zero_like(all));
  const Value dense =
      select(equal(gather(places, nearest, 0), all), gather(own, nearest, 0), zero_like(own));
  encoding.body.add_output("values", reshape(dense, to_dims(shape)).id());
  return add_composite(graph, std::move(encoding),
                       {graph.add_constant(values), graph.add_constant(positions)})[0];
}

std::optional<Value> product_by_entries(Value left, Value right) {
  if (left.rank() == 2 && right.rank() == 2) {
    if (const std::optional<Value> product = times_dense(left, right)) return product;
  }
  if (right.rank() != 2 || left.rank() < 2 || !is_constant(right.shape()) ||
      element_count(right.shape()).constant() <= kMostDecodedElements) {
    return std::nullopt;
  }
  const Shape outer = dims_between(left, 0, left.rank() - 1);
  const Value rows = reshape(left, {element_count(outer), left.shape().back()});
  const std::optional<Value> product = times_dense(transpose_matrix(right), transpose_matrix(rows));
  if (!product) return std::nullopt;
  return reshape(transpose_matrix(*product), outer + Shape{right.shape()[1]});
}

Graph with_sparse_weights_spelled_out(const Graph& graph) {
  const std::vector<std::vector<NodeId>> users = graph.users();
  const std::function<bool(NodeId)> is_only_multiplied = [&](NodeId id) {
    return std::ranges::all_of(users[id], [&](NodeId user) {
      const Node& node = graph[user];
      if (node.op == Op::Transpose || node.op == Op::Reshape) return is_only_multiplied(user);
      return node.op == Op::MatMul && node.operands[0] != id;
    });
  };
  return rewrite(graph, [&](Value value, NodeId original) {
    const bool applies = is_sparse_constant(value.node()) &&
                         value.operand(0).op() == Op::Constant &&
                         value.operand(1).op() == Op::Constant && !graph.is_output(original) &&
                         element_count(value.shape()).constant() <= kMostDecodedElements &&
                         is_only_multiplied(original);
    if (!applies) return value;
    return value.graph().add_constant(dense_tensor(
        value.operand(0).node().tensor, value.operand(1).node().tensor, to_ints(value.shape())));
  });
}

}  // namespace tenon::frontend
