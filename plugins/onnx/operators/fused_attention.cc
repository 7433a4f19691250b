// ONNX Runtime's attention operators, in the domain com.microsoft.
#include <array>

#include "operators/quantization.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/transformers.h"

namespace tenon::onnx {
namespace {

struct Heads {
  Value q;
  Value k;
  Value v;
};

Value score_scale(Call& call, Value q) {
  const double scale = call.real("scale", 0);
  return scale != 0 ? scalar_like(q, scale) : one_like(q) / sqrt(dim_like(q, q.shape()[3]));
}

void refuse_flag(Call& call, std::string_view name) {
  if (call.flag(name)) fail("'{}' is not supported; export the model without it", name);
}

// A vector holds each sequence's end, and perhaps then its start. Other masks are 0 for padding.
Value padding_mask(Call& call, Value given, Value q, const Dim& keys) {
  const Dim batch = q.shape()[0];
  Value is_seen = less(zero_like(given), given);
  if (given.rank() == 1) {
    const Value key = positions(call.graph(), given.dtype(), keys);
    const auto part = [&](const Dim& start) {
      return align_to_axis(slice_axis(given, 0, start, batch), 0, 4);
    };
    const bool has_starts = given.shape()[0] == batch * 2;
    if (!has_starts) require_same_size(given.shape()[0], batch, "the mask does not fit the batch");
    is_seen = less(key, part(0));
    if (has_starts) is_seen = is_seen & less_equal(part(batch), key);
  } else if (given.rank() == 2 || given.rank() == 3) {
    is_seen = unsqueeze(is_seen, given.rank() == 2 ? Ints{1, 2} : Ints{1});
  } else {
    fail("a mask of {} axes is not supported", given.rank());
  }
  return select(is_seen, zero_like(q), scalar_like(q, call.real("mask_filter_value", -10000)));
}

// The queries are the last of the tokens after the first `past`.
Value attend(Call& call, const Heads& heads, const Dim& past, size_t mask_index,
             std::optional<size_t> bias_index) {
  const auto& [q, k, v] = heads;
  const Dim keys = k.shape()[2];
  std::vector<Value> terms;
  call.ignore("mask_filter_value");
  if (call.has_input(mask_index))
    terms.push_back(padding_mask(call, call.input(mask_index), q, keys));
  if (bias_index && call.has_input(*bias_index)) terms.push_back(call.input(*bias_index));
  for (Value& term : terms)
    term = call.sizes().stretch_to(term, dims_between(q, 0, 3) + Shape{keys});
  std::optional<Value> mask;
  if (!terms.empty()) mask = fold(Op::Add, terms);
  if (call.flag("unidirectional"))
    mask = limit_reach(mask, q, keys, dim_value(call.graph(), past), {.after = 0});
  return merge_heads(attention(q, k, v, score_scale(call, q), mask));
}

// `columns` gives a range of the weights of all three projections.
Results project_and_attend(Call& call, Value x,
                           const std::function<Value(const Dim&, const Dim&)>& columns,
                           size_t mask_index, size_t past_index, std::optional<size_t> bias_index) {
  refuse_flag(call, "do_rotary");
  refuse_flag(call, "past_present_share_buffer");
  const Dim width = require_rank(call.input(1), 2).shape()[1];
  Shape sizes(3, floor_div(width, 3));
  if (call.has("qkv_hidden_sizes")) sizes = to_dims(call.ints("qkv_hidden_sizes"));
  require_count("'qkv_hidden_sizes'", sizes.size(), 3);
  require_same_size(sizes[0] + sizes[1] + sizes[2], width,
                    "the weights do not hold three projections");
  const auto projected = [&](const Dim& start, const Dim& size) {
    Value y = matmul(x, columns(start, size));
    if (call.has_input(2)) y = y + slice_axis(widen(call.input(2)), 0, start, size);
    return split_heads(call.sizes(), y, call.count("num_heads"));
  };
  Heads heads{projected(0, sizes[0]), projected(sizes[0], sizes[1]),
              projected(width - sizes[2], sizes[2])};
  Dim past = 0;
  if (call.has_input(past_index)) {
    const Value both = require_rank(call.input(past_index), 5);
    past = both.shape()[3];
    heads.k = concat({row_at(both, 0, 0), heads.k}, 2);
    heads.v = concat({row_at(both, 0, 1), heads.v}, 2);
  }
  std::vector results{attend(call, heads, past, mask_index, bias_index)};
  if (call.wants_output(1))
    results.push_back(concat({unsqueeze(heads.k, {0}), unsqueeze(heads.v, {0})}, 0));
  return results;
}

Results import_fused_attention(Call& call) {
  const auto columns = [&](const Dim& start, const Dim& size) {
    return slice_axis(call.input(1), 1, start, size);
  };
  return project_and_attend(call, call.float_input(0), columns, 3, 4, 5);
}

Results import_quantized_attention(Call& call) {
  const auto zero_of = [&](size_t index, size_t zero) {
    return call.has_input(zero) ? call.input(zero) : zero_like(call.input(index));
  };
  const auto columns = [&](const Dim& start, const Dim& size) {
    const auto part = [&](Value x) {
      return element_count(x.shape()) == 1 ? x : slice_axis(x, x.rank() - 1, start, size);
    };
    return dequantize(part(call.input(1)), part(widen(call.float_input(4))), part(zero_of(1, 7)));
  };
  const Value x = dequantize(call.input(0), widen(call.float_input(3)), zero_of(0, 6));
  Results results = project_and_attend(call, x, columns, 5, 8, std::nullopt);
  for (Value& result : results.values) result = cast(result, call.input(3).dtype());
  return results;
}

// Keys and values of four axes are heads already, from a cache, and get no bias.
Heads multi_head_inputs(Call& call) {
  const int64_t count = call.count("num_heads");
  const auto packed = [](Value x, int64_t which) { return flatten_from(row_at(x, 3, which), 2); };
  const Value first = call.float_input(0);
  std::array<Value, 3> inputs;
  if (first.rank() == 5) {
    inputs = {packed(first, 0), packed(first, 1), packed(first, 2)};
  } else if (call.input(1).rank() == 5) {
    inputs = {first, packed(call.input(1), 0), packed(call.input(1), 1)};
  } else {
    inputs = {first, call.input(1), call.input(2)};
  }
  Dim start = 0;
  for (Value& x : inputs) {
    if (x.rank() == 4) continue;
    const Dim size = require_rank(x, 3).shape()[2];
    if (call.has_input(3)) x = x + slice_axis(call.input(3), 0, start, size);
    start = start + size;
    x = split_heads(call.sizes(), x, count);
  }
  return {inputs[0], inputs[1], inputs[2]};
}

Results import_multi_head_attention(Call& call) {
  Heads heads = multi_head_inputs(call);
  Dim past = 0;
  if (call.has_input(6)) {
    past = require_rank(call.input(6), 4).shape()[2];
    heads.k = concat({call.input(6), heads.k}, 2);
    heads.v = concat({call.input(7), heads.v}, 2);
  }
  return std::vector{attend(call, heads, past, 4, 5), heads.k, heads.v};
}

// `places` are [batch or 1, tokens], and the tables of angles are the inputs from `index` on.
Value rotated_at(Call& call, Value heads, Value places, size_t index, bool is_interleaved) {
  const Value cosines = gather(call.input(index), places, 0);
  return rotate_heads(heads, cosines, gather(call.input(index + 1), places, 0), is_interleaved);
}

Results import_fused_rotary(Call& call) {
  refuse_flag(call, "is_packed_batching");
  // ONNX Runtime's kernels do not read it.
  call.ignore("scale");
  const Value x = require_rank(call.float_input(0), 3);
  const Dim turned = require_rank(call.input(2), 2).shape()[1] * 2;
  if (const int64_t asked = call.integer("rotary_embedding_dim", 0); asked != 0)
    require_same_size(turned, asked, "the angles do not fit 'rotary_embedding_dim'");
  const int64_t count = checked_count("num_heads", call.integer("num_heads", 0), 0);
  const Value heads =
      x.rank() == 4
          ? x
          : split_heads(call.sizes(), x, count > 0 ? count : floor_div(x.shape()[2], turned));
  Value places = call.input(1);
  if (places.rank() < 2)
    places = call.scalar_input(1) + positions(call.graph(), places.dtype(), heads.shape()[2], 1, 2);
  const Value y = rotated_at(call, heads, places, 2, call.flag("interleaved"));
  return x.rank() == 4 ? y : merge_heads(y);
}

Heads grouped_inputs(Call& call) {
  const int64_t queries = call.count("num_heads");
  const int64_t keys = call.count("kv_num_heads");
  std::vector<Value> parts;
  if (call.has_input(1)) {
    parts = {call.float_input(0), call.input(1), call.input(2)};
  } else {
    const Value all = require_rank(call.float_input(0), 3);
    const Dim size = floor_div(all.shape()[2], queries + (2 * keys));
    parts = split(all, 2, {size * queries, size * keys, size * keys});
  }
  Heads heads{split_heads(call.sizes(), parts[0], queries),
              split_heads(call.sizes(), parts[1], keys), split_heads(call.sizes(), parts[2], keys)};
  const double epsilon = call.real("qk_norm_epsilon", 1e-6);
  if (call.has_input(14)) {
    heads.q = rms_norm(heads.q, 3, call.real("q_norm_epsilon", epsilon)) * call.input(14);
    heads.k = rms_norm(heads.k, 3, call.real("k_norm_epsilon", epsilon)) * call.input(15);
  }
  return heads;
}

bool has_sink(Call& call) { return call.integer("smooth_softmax", 0) == 1 || call.has_input(11); }

// A sink is the score of one more key, whose value is zero.
Value capped_attention(Call& call, const Heads& heads, Value mask) {
  const auto& [q, k, v] = heads;
  const double cap = call.real("softcap", 0);
  if (cap <= 0 && !has_sink(call)) return attention(q, k, v, score_scale(call, q), mask);
  Value scores = matmul(q, transpose_matrix(k)) * score_scale(call, q);
  if (cap > 0) scores = tanh(scores / scalar_like(q, cap)) * cap;
  scores = scores + mask;
  if (!has_sink(call)) return matmul(softmax(scores, 3), v);
  const Value sink = call.has_input(11) ? align_to_axis(call.input(11), 1, 4) : zero_like(q);
  const Value all = concat({scores, broadcast(sink, dims_between(q, 0, 3) + Shape{1})}, 3);
  return matmul(slice_axis(softmax(all, 3), 3, 0, k.shape()[2]), v);
}

// Each sequence's new keys go after its own earlier ones, in a cache that grows if it lacks room.
Results import_group_query_attention(Call& call) {
  Graph& graph = call.graph();
  refuse_flag(call, "sliding_window_cache");
  refuse_flag(call, "qk_output");
  call.choice("k_quant_type", {"NONE"});
  call.choice("v_quant_type", {"NONE"});
  call.ignore("kv_cache_bit_width");
  Heads heads = grouped_inputs(call);
  const Dim batch = heads.q.shape()[0];
  const Dim tokens = heads.q.shape()[2];
  const Dim total = call.input_dim(6);
  require_same_size(element_count(call.input(5).shape()), batch,
                    "seqlens_k does not fit the batch");
  const Value ends = reshape(cast(call.input(5), DType::I64), {batch, 1}) + 1.0;
  // A first prompt starts at 0, and is padded on the right.
  const Value starts =
      select(equal(dim_value(graph, total), dim_value(graph, tokens)), zero_like(ends),
             maximum(ends - dim_like(ends, tokens), zero_like(ends)));
  const bool is_interleaved = call.flag("rotary_interleaved");
  for (const size_t index : {7, 8, 9}) call.ignore_input(index);
  if (call.flag("do_rotary")) {
    const Value places =
        call.has_input(9) ? call.input(9) : starts + positions(graph, DType::I64, tokens);
    for (Value* x : {&heads.q, &heads.k}) *x = rotated_at(call, *x, places, 7, is_interleaved);
  }

  const Dim room = call.has_input(3) ? require_rank(call.input(3), 4).shape()[2] : 0;
  const Dim keys = max(max(total, room), heads.k.shape()[2]);
  const auto cached = [&](size_t index, Value added) {
    require_same_size(added.shape()[0], batch, "the keys and values do not fit the batch");
    require_same_size(added.shape()[2], tokens, "the keys and values do not fit the queries");
    if (!call.has_input(index)) return resized_axis(added, 2, keys);
    const Value past = require_rank(call.input(index), 4);
    require_same_shape({batch, added.shape()[1], room, added.shape()[3]}, past.shape(), "the past");
    return update_slice(resized_axis(past, 2, keys), align_to_axis(starts, 0, 4), added, 2);
  };
  const Value k = cached(3, heads.k);
  const Value v = cached(4, heads.v);

  const int64_t window = std::max<int64_t>(call.integer("local_window_size", -1), 0);
  if (call.flag("causal", true) && !call.has_input(10) && !has_sink(call) &&
      call.real("softcap", 0) <= 0 && call.count("num_heads") % call.count("kv_num_heads") == 0 &&
      k.dtype() != DType::F64) {
    const Value q = widen(heads.q);
    const Value y = causal_attention(q, k, v, score_scale(call, q), squeeze(starts, {1}), window);
    return std::vector{cast(merge_heads(y), heads.q.dtype()), k, v};
  }

  std::optional<Value> mask;
  if (call.has_input(10)) mask = resized_axis(require_rank(call.input(10), 4), 3, keys);
  Reach reach{.after = 0};
  if (window > 0) reach.before = window - 1;
  if (!call.flag("causal", true)) {
    reach = {};
    mask = select(less(positions(graph, DType::I64, keys), align_to_axis(ends, 0, 4)),
                  mask.value_or(zero_like(k)), blocked_score(k));
  }
  const Dim count = heads.q.shape()[1];
  const Value y = capped_attention(
      call, {heads.q, share_heads(call.sizes(), k, count), share_heads(call.sizes(), v, count)},
      limit_reach(mask, heads.q, keys, starts, reach).value());
  return std::vector{merge_heads(y), k, v};
}

constexpr Operator kFusedAttentionOperators[] = {
    {"com.microsoft.Attention", import_fused_attention},
    {"com.microsoft.GroupQueryAttention", import_group_query_attention},
    {"com.microsoft.MultiHeadAttention", import_multi_head_attention},
    {"com.microsoft.QAttention", import_quantized_attention},
    {"com.microsoft.RotaryEmbedding", import_fused_rotary},
};

}  // namespace

std::span<const Operator> fused_attention_operators() { return kFusedAttentionOperators; }

}  // namespace tenon::onnx
