#include "tenon/sdk/frontend/transformers.h"

#include "tenon/ir/composite.h"
#include "tenon/sdk/attention_problem.h"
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
  // Each element meets its partner through a view, so that all of this fuses into what follows.
  const int64_t pair_axis = is_interleaved ? 4 : 3;
  const auto paired = [&](Value first, Value second) {
    return flatten_from(
        concat({unsqueeze(first, {1, pair_axis}), unsqueeze(second, {1, pair_axis})}, pair_axis),
        3);
  };
  const Value own = slice_axis(heads, 3, 0, half * 2);
  const Value pairs =
      reshape(own, dims_between(heads, 0, 3) + (is_interleaved ? Shape{half, 2} : Shape{2, half}));
  const Value partners = reshape(slice_axis(pairs, pair_axis, 1, 2, -1), own.shape());
  const Value turned = own * paired(cosines, cosines) + partners * paired(-sines, sines);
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

Value causal_attention(Value q, Value k, Value v, Value scale, Value starts, int64_t window) {
  Composite composite{.name = std::string(sdk::kCausalAttention),
                      .attributes = {{"window", Tensor::scalar(DType::I64, window)}}};
  const std::vector<Value> operands{q, k, v, scale, starts};
  std::vector<Value> own;
  for (const char* name : {"q", "k", "v", "scale", "starts"})
    own.push_back(composite.body.add_input(name, operands[own.size()].type()));
  const Dim sharing = floor_div(q.shape()[1], k.shape()[1]);
  // What lies past the last token may be anything, and a mask does not hide a NaN.
  const Value ends = align_to_axis(own[4] + dim_value(composite.body, q.shape()[2]), 0, 4);
  const Value is_written = less(positions(composite.body, DType::I64, k.shape()[2], 2, 4), ends);
  const auto shared = [&](Value cache) {
    return widen(repeat_elements(select(is_written, cache, zero_like(cache)), 1, sharing));
  };
  Reach reach{.after = 0};
  if (window > 0) reach.before = window - 1;
  const auto mask = limit_reach({}, own[0], k.shape()[2], unsqueeze(own[4], {1}), reach);
  composite.body.add_output("y",
                            attention(own[0], shared(own[1]), shared(own[2]), own[3], mask).id());
  return add_composite(q.graph(), std::move(composite), operands)[0];
}

}  // namespace tenon::frontend
