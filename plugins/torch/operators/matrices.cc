// Matrix products and distances. A product is taken in its result's type, which autocast may have
// made narrower than its operands'.
#include <algorithm>

#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/einsum.h"

namespace tenon::torch {
namespace {

Value factor_at(Call& call, Key key) { return call.operand(key, call.result_dtype()); }

// Where beta is 0, the first argument counts for nothing, even if it is NaN.
Value added_to_first(Call& call, Value product) {
  if (call.has("alpha")) product = product * call.factor("alpha", product, 1);
  const Value first = factor_at(call, 0);
  if (!call.has("beta")) return product + first;
  const Value beta = call.factor("beta", product, 1);
  return product + select(is_zero(beta), beta, first * beta);
}

Value contracted(Call& call) {
  std::vector<Value> operands = call.tensors(1);
  for (Value& operand : operands) operand = cast(operand, call.result_dtype());
  call.ignore({"path"});
  return einsum(call.text(0), operands);
}

Value tensor_product(Call& call) {
  const auto as_matrix = [&](Key tensor, Key key) {
    const Value x = factor_at(call, tensor);
    const Ints summed = resolve_axes(call.integers(key), x.rank());
    Ints order = identity_permutation(x.rank());
    std::erase_if(order, [&](int64_t axis) { return std::ranges::count(summed, axis) != 0; });
    const Shape shape{element_count(permute(x.shape(), order)),
                      element_count(permute(x.shape(), summed))};
    order.insert(order.end(), summed.begin(), summed.end());
    return reshape(transpose(x, order), shape);
  };
  return reshaped(linear(as_matrix(0, 2), as_matrix(1, 3), {}), call.result_shape());
}

Value cross_product(Value a, Call& call) {
  const Value b = call.operand(1, a.dtype());
  const int64_t first_of_three = std::ranges::find(a.shape(), Dim(3)) - a.shape().begin();
  const int64_t axis = call.axis("dim", a, call.mentions("linalg") ? -1 : first_of_three);
  const auto turned = [&](Value x, int64_t by) {
    return concat({slice_axis(x, axis, by, 3 - by), slice_axis(x, axis, 0, by)}, axis);
  };
  return turned(a, 1) * turned(b, 2) - turned(a, 2) * turned(b, 1);
}

Value bilinear(Call& call) {
  const Value y =
      einsum("...i,...j,kij->...k", {factor_at(call, 0), factor_at(call, 1), factor_at(call, 2)});
  return call.has("bias") ? y + factor_at(call, "bias") : y;
}

// Each operand gains the axes that it lacks, and their product is summed.
Value trilinear(Call& call) {
  std::vector<Value> factors;
  for (int i = 0; i < 3; ++i)
    factors.push_back(unsqueeze(call.operand(i, call.math_dtype()), call.integers(3 + i)));
  call.ignore({"unroll_dim"});
  const Value product = fold(Op::Mul, factors);
  return reduce(Op::ReduceSum, product, resolve_axes(call.integers(6), product.rank()));
}

Value distances(Value a, Value b, double order) {
  const Value differences = unsqueeze(a, {a.rank() - 1}) - unsqueeze(b, {b.rank() - 2});
  const int64_t last = differences.rank() - 1;
  if (differences.shape().at(last) == 0)
    return broadcast(zero_like(a), dims_between(differences, 0, last));
  return squeeze(vector_norm(differences, order, {last}), {last});
}

// The pairs of rows in order: row i comes first in n - 1 - i of them.
Value pairwise_distances(Value x, Call& call) {
  const Dim rows = require_rank(x, 2).shape().at(0);
  const Value row = positions(call.graph(), DType::I64, rows);
  const Value ends = running_total(Op::RunningSum, dim_like(row, rows - 1) - row, 0);
  const Value pair = positions(call.graph(), DType::I64, call.result_shape().at(0));
  const Value first = search_sorted(ends, pair);
  const Value second = pair - gather(ends, first, 0) + dim_like(row, rows);
  const double order = call.real("p", 2);
  if (x.shape().at(1) == 0) return broadcast(zero_like(x), pair.shape());
  return vector_norm(gather(x, first, 0) - gather(x, second, 0), order, {1});
}

Value cosine_similarity(Value a, Call& call) {
  Value b = call.operand(1, a.dtype());
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  a = with_an_axis(broadcast(a, shape));
  b = with_an_axis(broadcast(b, shape));
  const Ints axis{call.axis("dim", a, 1)};
  const auto unit = [&](Value x) {
    return x / maximum(vector_norm(x, 2, axis), call.factor("eps", x, 1e-8));
  };
  return reduce(Op::ReduceSum, unit(a) * unit(b), axis);
}

}  // namespace

Value linear(Value x, Value weights, std::optional<Value> bias) {
  const Value y = product_of(x, weights.rank() < 2 ? weights : transpose_matrix(weights));
  return bias ? y + *bias : y;
}

Operators matrix_operators() {
  return {
      {"matmul linalg_matmul mm bmm mv dot vdot _int_mm",
       [](Call& call) { return product_of(factor_at(call, 0), factor_at(call, 1)); }},
      {"addmm addmv baddbmm",
       [](Call& call) {
         return added_to_first(call, product_of(factor_at(call, 1), factor_at(call, 2)));
       }},
      {"addbmm",
       [](Call& call) {
         return added_to_first(call,
                               einsum("bij,bjk->ik", {factor_at(call, 1), factor_at(call, 2)}));
       }},
      {"linear",
       [](Call& call) {
         return linear(factor_at(call, 0), factor_at(call, 1),
                       call.has("bias") ? std::optional(factor_at(call, "bias")) : std::nullopt);
       }},
      {"outer ger", [](Value a, Value b) { return unsqueeze(a, {1}) * b; }},
      {"einsum", contracted},
      {"tensordot", tensor_product},
      {"cross linalg_cross", cross_product},
      {"trace", [](Value x) { return sum_of_all(diagonal_of(x, 0, 0, 1)); }},
      {"pairwise_distance",
       [](Value a, Call& call) {
         const Value gaps =
             with_an_axis(a - call.operand(1, a.dtype()) + call.factor("eps", a, 1e-6));
         return vector_norm(gaps, call.real("p", 2), {gaps.rank() - 1});
       }},
      {"bilinear", bilinear},
      {"_trilinear", trilinear},
      {"cdist _cdist_forward _euclidean_dist",
       [](Value a, Call& call) {
         call.ignore({"compute_mode"});
         return distances(require_rank(a, 2), require_rank(call.operand(1, a.dtype()), 2),
                          call.real("p", 2));
       }},
      {"dist",
       [](Value a, Call& call) {
         return vector_norm(flatten_from(a - call.operand(1, a.dtype()), 0), call.real("p", 2),
                            {0});
       }},
      {"pdist _pdist_forward", pairwise_distances},
      {"cosine_similarity", cosine_similarity},
  };
}

}  // namespace tenon::torch
