// Attention and rotary embeddings.
#include <array>

#include "operators/operators.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/tensor_ops.h"
#include "tenon/sdk/frontend/transformers.h"

namespace tenon::onnx {
namespace {

// An input as [batch, heads, tokens, size]. It may come as [batch, tokens, heads * size].
Value heads_input(Call& call, size_t index, std::string_view head_count) {
  const Value x = call.float_input(index);
  if (x.rank() != 3) {
    require_count("an input's shape", x.rank(), 4);
    call.ignore(head_count);
    return x;
  }
  return split_heads(call.sizes(), x, call.count(head_count));
}

Value in_layout_of(Value input, Value heads) {
  return input.rank() == 3 ? merge_heads(heads) : heads;
}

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
  // Such queries see no padding if they do not look ahead.
  if (call.has_input(6) && !(ends_at_length && reach.after == 0)) {
    const Value key = positions(call.graph(), DType::I64, keys);
    mask = select(less(key, align_to_axis(call.input(6), 0, 4)), mask.value_or(zero_like(q)),
                  blocked_score(q));
  }
  const Value first_query =
      ends_at_length ? align_to_axis(call.input(6), 0, 2) - dim_like(call.input(6), queries)
                     : dim_value(call.graph(), past);
  return limit_reach(mask, q, keys, first_query, reach);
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
  const Value keys = share_heads(call.sizes(), k, q.shape()[1]);
  const Value values = share_heads(call.sizes(), v, q.shape()[1]);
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
    require_same_size(require_rank(values, 1).shape().back(), half,
                      "the angles do not fit the pairs");
    return values;
  };
  const Value cosines = table(1);
  return in_layout_of(call.input(0), rotate_heads(x, cosines, table(2), call.flag("interleaved")));
}

constexpr Operator kAttentionOperators[] = {
    {"Attention", import_attention},
    {"RotaryEmbedding", import_rotary_embedding},
};

}  // namespace

std::span<const Operator> attention_operators() { return kAttentionOperators; }

}  // namespace tenon::onnx
