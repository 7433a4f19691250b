#include "tenon/sdk/frontend/transformers.h"

#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

Value swap_heads_and_tokens(Value x) { return transpose(x, {0, 2, 1, 3}); }

// A view of [batch, 1, queries, keys] whose elements depend only on the key's index minus the
// query's. `element` maps those to [batch, count].
Value by_diagonals(Graph& graph, const Dim& queries, const Dim& keys,
                   const std::function<Value(Value)>& element) {
  const Dim width = keys.is_open() ? keys : std::max<int64_t>(keys.bounds().max, 1);
  const Value index = positions(graph, DType::I64, queries + width, 1, 2);
  const Value line = unsqueeze(element(index - dim_like(index, queries)), {2});
  const Value rows = squeeze(
      operation(Op::Window, {line}, {{"sizes", {width}}, {"strides", {1}}, {"dilations", {1}}}),
      {3});
  return unsqueeze(slice(rows, {0, queries, 0}, {rows.shape()[0], queries, keys}, {1, -1, 1}), {1});
}

}  // namespace

Value split_heads(Sizes& sizes, Value x, const Dim& heads) {
  require_count("an input's shape", x.rank(), 3);
  const Shape& shape = x.shape();
  const Dim size = floor_div(shape[2], heads);
  require_same_size(size * heads, shape[2], "the heads do not divide the last axis");
  return sizes.conform(swap_heads_and_tokens(reshape(x, {shape[0], shape[1], heads, size})));
}

Value merge_heads(Value heads) { return flatten_from(swap_heads_and_tokens(heads), 2); }

Value share_heads(Sizes& sizes, Value heads, const Dim& count) {
  const Dim& own = heads.shape()[1];
  const Dim sharing = exact_quotient(count, own).value_or(floor_div(count, own));
  sizes.require(where_equal(sharing * own, count), "the keys' heads do not divide the queries'");
  return slice_axis(repeat_elements(heads, 1, sharing), 1, 0, count);
}

Value rms_norm(Value x, int64_t axis, double epsilon) {
  return x / sqrt(mean(x * x, axes_from(axis, x.rank())) + epsilon);
}

Value rotate_heads(Value heads, Value cosines, Value sines, bool is_interleaved) {
  require_count("the shape of the angles", cosines.rank(), 3);
  require_same_shape(cosines.shape(), sines.shape(), "the sines");
  const Dim size = heads.shape()[3];
  const Dim half = cosines.shape()[2];
  const Value cosine = unsqueeze(cosines, {1});
  const Value sine = unsqueeze(sines, {1});
  const int64_t step = is_interleaved ? 2 : 1;
  const Value real = slice_axis(heads, 3, 0, half, step);
  const Value imaginary = slice_axis(heads, 3, is_interleaved ? 1 : half, half, step);
  const int64_t pair_axis = is_interleaved ? 4 : 3;
  const Value first = unsqueeze(cosine * real - sine * imaginary, {pair_axis});
  const Value second = unsqueeze(sine * real + cosine * imaginary, {pair_axis});
  const Value turned = flatten_from(concat({first, second}, pair_axis), 3);
  if (half * 2 == size) return turned;
  return concat({turned, slice_axis(heads, 3, half * 2, size - half * 2)}, 3);
}

Value blocked_score(Value like) { return scalar_like(like, lowest(like.dtype())); }

std::optional<Value> limit_reach(std::optional<Value> mask, Value q, const Dim& keys,
                                 Value first_query, const Reach& reach) {
  if (!reach.before && !reach.after) return mask;
  const auto is_in_reach = [&](Value diagonal) {
    const Value ahead = diagonal - first_query;
    std::vector<Value> tests;
    if (reach.before) tests.push_back(less_equal(scalar_like(ahead, -*reach.before), ahead));
    if (reach.after) tests.push_back(less_equal(ahead, scalar_like(ahead, *reach.after)));
    return fold(Op::And, tests);
  };
  const Dim queries = q.shape()[2];
  if (mask)
    return select(by_diagonals(q.graph(), queries, keys, is_in_reach), *mask, blocked_score(q));
  return by_diagonals(q.graph(), queries, keys, [&](Value diagonal) {
    return select(is_in_reach(diagonal), zero_like(q), blocked_score(q));
  });
}

}  // namespace tenon::frontend
