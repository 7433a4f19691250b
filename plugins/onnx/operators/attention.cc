// Attention and rotary embeddings.
#include <array>

#include "operators/helpers.h"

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
  return swap_heads_and_tokens(reshape(x, {shape[0], shape[1], heads, floor_div(shape[2], heads)}));
}

Value in_layout_of(Value input, Value heads) {
  return input.rank() == 3 ? flatten_from(swap_heads_and_tokens(heads), 2) : heads;
}

// What is added to the scores. The first `past` keys come before every query.
std::optional<Value> attention_mask(Call& call, Value q, const Dim& keys, const Dim& past) {
  const Value blocked = scalar_like(q, lowest(q.dtype()));
  std::optional<Value> mask;
  if (call.has_input(3)) {
    mask = require_rank(call.input(3), 1);
    mask = mask->dtype() == DType::Bool ? select(*mask, zero_like(q), blocked)
                                        : cast(*mask, q.dtype());
    Shape missing(mask->rank());
    if (call.opset() >= 24) missing.back() = keys - mask->shape().back();
    mask = pad(*mask, blocked, Shape(mask->rank()), missing);
  }
  if (call.has_input(6)) {
    const Value key = positions(call.graph(), DType::I64, keys);
    mask =
        select(less(key, align_to_axis(call.input(6), 0, 4)), mask.value_or(zero_like(q)), blocked);
  }
  if (!call.flag("is_causal")) return mask;
  const Value ahead = diagonal_offsets(call.graph(), {q.shape()[2], keys});
  return select(less_equal(ahead, dim_like(ahead, past)), mask.value_or(zero_like(q)), blocked);
}

// A key that is masked out stays so.
Value soft_capped(Value scores, double cap) {
  const Value is_blocked = equal(scores, scalar_like(scores, lowest(scores.dtype())));
  return select(is_blocked, scores, tanh(scores / scalar_like(scores, cap)) * cap);
}

Results import_attention(Call& call) {
  const Value q = heads_input(call, 0, "q_num_heads");
  Value k = heads_input(call, 1, "kv_num_heads");
  Value v = heads_input(call, 2, "kv_num_heads");
  const Dim new_keys = k.shape()[2];
  if (call.has_input(4)) {
    k = concat({call.input(4), k}, 2);
    v = concat({call.input(5), v}, 2);
  }
  const Value scale = call.has("scale") ? scalar_like(q, call.real("scale"))
                                        : one_like(q) / sqrt(dim_like(q, q.shape()[3]));
  const Dim sharing = floor_div(q.shape()[1], k.shape()[1]);
  const Value keys = repeat_elements(k, 1, sharing);
  const Value values = repeat_elements(v, 1, sharing);
  const std::optional<Value> mask = attention_mask(call, q, k.shape()[2], k.shape()[2] - new_keys);
  const double cap = call.real("softcap", 0);
  const int64_t shown = call.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) fail("qk_matmul_output_mode must be from 0 to 3, not {}", shown);
  // The softmax is never narrower than float32.
  const bool widens = call.has("softmax_precision") && q.dtype() != DType::F64 &&
                      dtype_from_code(call.integer("softmax_precision")) == DType::F64;
  call.ignore("softmax_precision");
  if (cap <= 0 && !widens && !call.wants_output(3) && values.dtype() == q.dtype()) {
    return std::vector{in_layout_of(call.input(0), attention(q, keys, values, scale, mask)), k, v};
  }

  const Value product = matmul(q, transpose_matrix(keys)) * scale;
  const Value masked = mask ? product + *mask : product;
  const Value capped = cap > 0 ? soft_capped(masked, cap) : masked;
  const Value weights = cast(softmax(widens ? cast(capped, DType::F64) : capped, 3), q.dtype());
  const Value result = cast(matmul(cast(weights, values.dtype()), values), q.dtype());
  return std::vector{in_layout_of(call.input(0), result), k, v,
                     std::array{product, masked, capped, weights}[shown]};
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
