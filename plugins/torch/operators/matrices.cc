// Matrix products and distances. A product is taken in its result's type, which autocast may have
// made narrower than its operands'.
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
  if (differences.shape()[last] == 0)
    return broadcast(zero_like(a), dims_between(differences, 0, last));
  return squeeze(vector_norm(differences, order, {last}), {last});
}

// The pairs of rows in order: row i comes first in n - 1 - i of them.
Value pairwise_distances(Value x, Call& call) {
  const Dim rows = require_rank(x, 2).shape()[0];
  const Value row = positions(call.graph(), DType::I64, rows);
  const Value ends = running_total(Op::RunningSum, dim_like(row, rows - 1) - row, 0);
  const Value pair = positions(call.graph(), DType::I64, call.result_shape().at(0));
  const Value first = search_sorted(ends, pair);
  const Value second = pair - gather(ends, first, 0) + dim_like(row, rows);
  const double order = call.real("p", 2);
  if (x.shape()[1] == 0) return broadcast(zero_like(x), pair.shape());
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
      {"bilinear", bilinear},
      {"_trilinear", trilinear},
      {"cdist _cdist_forward _euclidean_dist",
       [](Value a, Call& call) {
         call.ignore({"compute_mode"});
         return distances(require_rank(a, 2), require_rank(call.operand(1, a.dtype()), 2),
                          call.real("p", 2));
       }},
      {"dist", [](Value a, Call& call) { return vector_norm(flatten_from(a - call.operand(1, a.dtype()), 0), call.real("p", 2), {0}); }},
{"pdist _pdist_forward", pairwise_distances},
      {"cosine_similarity", cosine_similarity},
  };
}

}  // namespace tenon::torch
