// Scaled dot-product attention. A query that sees no key gives zeros.
#include "operators/operators.h"
#include "tenon/sdk/frontend/activations.h"
#include "tenon/sdk/frontend/formulas.h"
#include "tenon/sdk/frontend/gradient.h"
#include "tenon/sdk/frontend/transformers.h"

namespace tenon::torch {
namespace {

class AttentionCall {
 public:
  // The arguments from `first` on are the query, the key and the value.
  AttentionCall(Call& call, int first)
      : call_(call), first_(first), q_(require_rank(operand(0), 2)) {
    call.ignore({"enable_gqa"});
    const Value wide = widen(scalar_like(q_, 1.0));
    scale_ = call.has("scale") ? call.factor("scale", wide, 1)
                               : reciprocal(sqrt(dim_like(wide, last_size(q_))));
    if (call.has("attn_mask")) read_mask();
    if (call.flag("is_causal")) {
      const Value like_heads = broadcast(zero_like(q_), {1, 1, row_count(q_), 1});
      const Value causal = *limit_reach({}, like_heads, row_count(operand(1)),
                                        dim_value(call.graph(), 0), {.after = 0});
      const Value matrix = reshape(causal, dims_between(causal, causal.rank() - 2, causal.rank()));
      mask_ = mask_ ? *mask_ + matrix : matrix;
    }
  }

  Value operand(int index) { return call_.operand(first_ + index, call_.result_dtype()); }

  Value attend(Value q, Value k, Value v) {
    const double rate = call_.real("dropout_p", 0);
    if (rate == 0) return zero_where_blind(attention(q, shared(k), shared(v), scale_, mask_));
    const Value weights = softmax(scores(q, k), q.rank() - 1);
    const Value kept = dropped_out(call_, weights, rate, weights.shape())[0];
    return zero_where_blind(matmul(cast(kept, v.dtype()), shared(v)));
  }

  Value log_sums() {
    const Value all = scores(q_, operand(1));
    return zero_where_blind(log_sum_exp(all, {all.rank() - 1}));
  }

 private:
  void read_mask() {
    Value mask = call_.tensor("attn_mask");
    if (mask.rank() == 0) mask = unsqueeze(mask, {0});
    const bool is_bool = mask.dtype() == DType::Bool;
    const Value blocked = -infinity_like(q_);
    mask = is_bool ? select(mask, zero_like(q_), blocked) : cast(mask, q_.dtype());
    is_blind_ = equal(reduce(Op::ReduceMax, mask, {mask.rank() - 1}), blocked);
    mask_ = select(*is_blind_, zero_like(q_), mask);
  }

  // Groups of the query's heads share one of the key's.
  Value shared(Value x) const {
    if (x.rank() < 3 || q_.rank() < 3) return x;
    const Dim heads = x.shape().at(x.rank() - 3);
    const Dim wanted = q_.shape().at(q_.rank() - 3);
    return heads == 1 || wanted == 1 || heads == wanted
               ? x
               : repeat_elements(x, x.rank() - 3, floor_div(wanted, heads));
  }

  Value scores(Value q, Value k) const {
    const Value products = widen(matmul(q, transpose_matrix(shared(k)))) * scale_;
    return mask_ ? products + widen(*mask_) : products;
  }

  Value zero_where_blind(Value x) const {
    return is_blind_ ? select(*is_blind_, zero_like(x), x) : x;
  }

  Call& call_;
  int first_;
  Value q_;
  Value scale_;
  std::optional<Value> mask_;
  std::optional<Value> is_blind_;
};

Results attended(Call& call) {
  AttentionCall of(call, 0);
  const Value y = of.attend(of.operand(0), of.operand(1), of.operand(2));
  return call.wants(1) ? Results{y, of.log_sums()} : Results{y};
}

Results attention_gradients(Call& call) {
  AttentionCall of(call, 1);
  call.ignore({"out", "logsumexp"});
  if (call.real("dropout_p", 0) != 0) fail("it is not supported with dropout");
  const auto forward = [&](const std::vector<Value>& x) { return of.attend(x[0], x[1], x[2]); };
  return pull_back({of.operand(0), of.operand(1), of.operand(2)}, forward, call.tensor(0));
}

// The fused forms to which nn.MultiheadAttention and nn.TransformerEncoderLayer turn in inference.
// A mask hides a key where it is not zero.
Results multihead(Call& call, const std::array<Value, 3>& inputs, const Dim& heads) {
  const DType dtype = inputs[0].dtype();
  const Dim width = call.size("embed_dim");
  std::array<Value, 3> parts;
  for (int64_t i = 0; i < 3; ++i) {
    const auto own = [&](Key key) {
      return slice_axis(call.operand(key, dtype), 0, width * i, width);
    };
    const Value y = linear(require_rank(inputs[i], 3), own("qkv_weight"), own("qkv_bias"));
    parts[i] = transpose(reshaped(y, dims_between(y, 0, 2) + Shape{heads, floor_div(width, heads)}),
                         {0, 2, 1, 3});
  }
  const auto& [q, k, v] = parts;
  const Value scale = reciprocal(sqrt(dim_like(widen(one_like(q)), last_size(q))));
  const bool hides_padding = call.integer("mask_type", 0) == 1;
  std::optional<Value> mask;
  if (call.has("mask")) {
    const Value hidden = call.operand("mask", DType::Bool);
    mask = select(hides_padding && hidden.rank() == 2 ? unsqueeze(hidden, {1, 2}) : hidden,
                  -infinity_like(q), zero_like(q));
  }
  const Value scores = matmul(q, transpose_matrix(k)) * cast(scale, dtype);
  return {linear(merge_heads(attention(q, k, v, scale, mask)), call.operand("proj_weight", dtype),
                 call.operand("proj_bias", dtype)),
          softmax(mask ? scores + *mask : scores, 3)};
}

Results multihead_attention(Call& call) {
  const DType dtype = call.result_dtype();
  Results results =
      multihead(call, {call.operand(0, dtype), call.operand(1, dtype), call.operand(2, dtype)},
                call.size("num_head"));
  if (call.flag("average_attn_weights", true)) results[1] = mean(results[1], {1});
  if (!call.flag("need_weights", true)) results[1] = zeros(call.graph(), dtype, {0});
  return results;
}

Value encoder_layer(Call& call) {
  const auto given = [&](Key key) { return call.operand(key, call.result_dtype()); };
  const bool is_norm_first = call.flag("norm_first");
  const auto with_residual = [&](Value x, Key weight, Key bias,
                                 const std::function<Value(Value)>& block) {
    const auto norm = [&](Value y) {
      return layer_norm(y, call.factor("eps", widen(one_like(y)), 0)) * given(weight) + given(bias);
    };
    return is_norm_first ? x + block(norm(x)) : norm(x + block(x));
  };
  const Value attended = with_residual(given(0), "norm_weight_1", "norm_bias_1", [&](Value x) {
    return multihead(call, {x, x, x}, call.size("num_heads"))[0];
  });
  return with_residual(attended, "norm_weight_2", "norm_bias_2", [&](Value x) {
    const Value hidden = linear(x, given("ffn_weight_1"), given("ffn_bias_1"));
    return linear(call.flag("use_gelu") ? gelu(hidden, false) : relu(hidden), given("ffn_weight_2"),
                  given("ffn_bias_2"));
  });
}

}  // namespace

Operators attention_operators() {
  return {
      {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", attended},
      {"_scaled_dot_product_flash_attention_for_cpu_backward", attention_gradients},
      {"_native_multi_head_attention", multihead_attention},
      {"_transformer_encoder_layer_fwd", encoder_layer},
  };
}

}  // namespace tenon::torch
