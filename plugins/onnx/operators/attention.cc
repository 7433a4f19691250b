// Attention and rotary embeddings.
#include <array>

#include "operators/operators.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

// [batch, heads, tokens, size] to and from [batch, tokens, heads, size].
Value swap_heads_and_tokens(Value x) { return transpose(x, {0, 2, 1, 3}); }

// An input as [batch, heads, tokens, size]. It may come as [batch, tokens, heads * size].
Value heads_input(Call& call, size_t index, std::string_view head_count) {
  const Value x = call.float_input(index);
  if (x.rank() != 3) {
    require_count("an input's shape", x.rank(), 4);
    call.ignore(head_count);
    return x;
  }
  const int64_t heads = call.count(head_count);
  const Shape& shape = x.shape();
  const Dim size = floor_div(shape[2], heads);
  require_same_size(size * heads, shape[2], "the heads do not divide the last axis");
  return call.sizes().conform(swap_heads_and_tokens(reshape(x, {shape[0], shape[1], heads, size})));
}

Value in_layout_of(Value input, Value heads) {
  return input.rank() == 3 ? flatten_from(swap_heads_and_tokens(heads), 2) : heads;
}

// How far before and after its own position a query sees. None is no limit.
struct Reach {
  std::optional<int64_t> before;
  std::optional<int64_t> after;
};

Reach reach_of(Call& call) {
  const auto window = [&](std::string_view name) -> std::optional<int64_t> {
    const int64_t size = call.opset() < 25 ? -1 : call.integer(name, -1);
    if (size < -1) fail("'{}' must be at least -1, not {}", name, size);
    return size < 0 ? std::nullopt : std::optional(size);
  };
  Reach reach{window("left_window_size"), window("right_window_size")};
  if (call.flag("is_causal")) reach.after = 0;
  return reach;
}

// A view of [batch, 1, queries, keys] whose elements depend only on the key's index minus the
// query's, so that a causal mask takes linear memory. `element` maps those to [batch, count].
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

Value blocked_score(Value q) { return scalar_like(q, lowest(q.dtype())); }

std::optional<Value> given_mask(Call& call, Value q, const Dim& keys) {
  if (!call.has_input(3)) return std::nullopt;
  Value mask = require_rank(call.input(3), 1);
  mask = mask.dtype() == DType::Bool ? select(mask, zero_like(q), blocked_score(q))
                                     : cast(mask, q.dtype());
  Shape missing(mask.rank());
  if (call.opset() >= 24) {
    missing.back() = keys - mask.shape().back();
    if (!provably_less(missing.back(), 0)) {
      call.sizes().require(missing.back() + 1, "the mask is longer than the keys");
      missing.back() = max(missing.back(), 0);
    }
  }
  mask = pad(mask, blocked_score(q), Shape(mask.rank()), missing);
  if (call.opset() >= 24) mask = slice_axis(mask, mask.rank() - 1, 0, keys);
  return call.sizes().stretch_to(mask, dims_between(q, 0, 3) + Shape{keys});
}

// What is added to the scores. The queries follow the first `past` keys, or else they are the last
// of those that nonpad_kv_seqlen counts.
std::optional<Value> attention_mask(Call& call, Value q, const Dim& keys, const Dim& past) {
  const Dim queries = q.shape()[2];
  const Reach reach = reach_of(call);
  const bool ends_at_length = call.has_input(6) && !call.has_input(4);
  std::optional<Value> mask = given_mask(call, q, keys);
  const auto only_where = [&](Value is_seen) {
    return select(is_seen, mask.value_or(zero_like(q)), blocked_score(q));
  };
  // Such queries see no padding if they do not look ahead.
  if (call.has_input(6) && !(ends_at_length && reach.after == 0)) {
    const Value key = positions(call.graph(), DType::I64, keys);
    mask = only_where(less(key, align_to_axis(call.input(6), 0, 4)));
  }
  if (!reach.before && !reach.after) return mask;

  const auto is_in_reach = [&](Value diagonal) {
    const Value first_query = ends_at_length
                                  ? align_to_axis(call.input(6), 0, 2) - dim_like(diagonal, queries)
                                  : dim_like(diagonal, past);
    const Value ahead = diagonal - first_query;
    std::vector<Value> tests;
    if (reach.before) tests.push_back(less_equal(scalar_like(ahead, -*reach.before), ahead));
    if (reach.after) tests.push_back(less_equal(ahead, scalar_like(ahead, *reach.after)));
    return fold(Op::And, tests);
  };
  if (mask) return only_where(by_diagonals(call.graph(), queries, keys, is_in_reach));
  return by_diagonals(call.graph(), queries, keys,
                      [&](Value diagonal) { return only_where(is_in_reach(diagonal)); });
}

// Makes 0 of the rows of queries that see no key, for which a softmax gives NaN. The mask alone
// decides which they are, so any other NaN stays.
Value without_blind_rows(Call& call, Value rows, std::optional<Value> mask) {
  const bool all_see_first_key = !call.has_input(3) && !call.has_input(6) && !reach_of(call).before;
  if (!mask || all_see_first_key) return rows;
  const Value largest = reduce(Op::ReduceMax, *mask, {mask->rank() - 1});
  return select(equal(largest, blocked_score(largest)), zero_like(rows), rows);
}

Results import_attention(Call& call) {
  const Value q = heads_input(call, 0, "q_num_heads");
  Value k = heads_input(call, 1, "kv_num_heads");
  Value v = heads_input(call, 2, "kv_num_heads");
  const Dim new_keys = k.shape()[2];
  require_same_shape(dims_between(k, 0, 3) + Shape{v.shape()[3]}, v.shape(), "the values");
  if (call.has_input(4)) {
    require_same_size(require_rank(call.input(4), 4).shape()[2],
                      require_rank(call.input(5), 4).shape()[2],
                      "the past keys and values differ in length");
    k = concat({call.input(4), k}, 2);
    v = concat({call.input(5), v}, 2);
  }
  const Value scale = call.has("scale") ? scalar_like(q, call.real("scale"))
                                        : one_like(q) / sqrt(dim_like(q, q.shape()[3]));
  const Dim sharing =
      exact_quotient(q.shape()[1], k.shape()[1]).value_or(floor_div(q.shape()[1], k.shape()[1]));
  call.sizes().require(where_equal(sharing * k.shape()[1], q.shape()[1]),
                       "the keys' heads do not divide the queries'");
  const auto shared = [&](Value x) {
    return slice_axis(repeat_elements(x, 1, sharing), 1, 0, q.shape()[1]);
  };
  const Value keys = shared(k);
  const Value values = shared(v);
  const std::optional<Value> mask = attention_mask(call, q, k.shape()[2], k.shape()[2] - new_keys);
  const double cap = call.real("softcap", 0);
  const int64_t shown = call.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) fail("qk_matmul_output_mode must be from 0 to 3, not {}", shown);
  // The softmax is never narrower than float32.
  const bool widens = call.has("softmax_precision") && q.dtype() != DType::F64 &&
                      dtype_from_code(call.integer("softmax_precision")) == DType::F64;
  call.ignore("softmax_precision");
  const auto finished = [&](Value result) {
    return in_layout_of(call.input(0), without_blind_rows(call, result, mask));
  };
  if (cap <= 0 && !widens && !call.wants_output(3) && values.dtype() == q.dtype()) {
    return std::vector{finished(attention(q, keys, values, scale, mask)), k, v};
  }

  const Value product = matmul(q, transpose_matrix(keys)) * scale;
  const Value capped = cap > 0 ? tanh(product / scalar_like(product, cap)) * cap : product;
  const Value masked = mask ? capped + *mask : capped;
  const Value weights = cast(softmax(widens ? cast(masked, DType::F64) : masked, 3), q.dtype());
  const Value result = cast(matmul(cast(weights, values.dtype()), values), q.dtype());
  const std::array stages{product, capped, masked, without_blind_rows(call, weights, mask)};
  return std::vector{finished(result), k, v, stages[shown]};
}

Results import_rotary_embedding(Call& call) {
  const Value x = heads_input(call, 0, "num_heads");
  const Dim size = x.shape()[3];
  const int64_t asked = call.integer("rotary_embedding_dim", 0);
  const Dim half = floor_div(asked == 0 ? size : asked, 2);
  const auto table = [&](size_t index) {
    const Value values =
        call.has_input(3) ? gather(call.input(index), call.input(3), 0) : call.input(index);
    require_count("the shape of the angles", values.rank(), 3);
    return unsqueeze(values, {1});
  };
  const Value cosine = table(1);
  const Value sine = table(2);
  const bool interleaved = call.flag("interleaved");
  const Value real = slice_axis(x, 3, 0, half, interleaved ? 2 : 1);
  const Value imaginary = slice_axis(x, 3, interleaved ? 1 : half, half, interleaved ? 2 : 1);
  const int64_t pair_axis = interleaved ? 4 : 3;
  const Value first = unsqueeze(cosine * real - sine * imaginary, {pair_axis});
  const Value second = unsqueeze(sine * real + cosine * imaginary, {pair_axis});
  Value result = flatten_from(concat({first, second}, pair_axis), 3);
  if (half * 2 != size) result = concat({result, slice_axis(x, 3, half * 2, size - half * 2)}, 3);
  return in_layout_of(call.input(0), result);
}

constexpr Operator kAttentionOperators[] = {
    {"Attention", import_attention},
    {"RotaryEmbedding", import_rotary_embedding},
};

}  // namespace

std::span<const Operator> attention_operators() { return kAttentionOperators; }

}  // namespace tenon::onnx
