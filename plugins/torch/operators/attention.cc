// Scaled dot-product attention. A query that sees no key gives zeros.
#include "operators/operators.h"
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
                               : reciprocal(sqrt(dim_like(wide, q_.shape().back())));
    if (call.has("attn_mask")) read_mask();
    if (call.flag("is_causal")) {
      const Value like_heads = broadcast(zero_like(q_), {1, 1, second_last(q_.shape()), 1});
      const Value causal = *limit_reach({}, like_heads, second_last(operand(1).shape()),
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
    const Dim heads = x.shape()[x.rank() - 3];
    const Dim wanted = q_.shape()[q_.rank() - 3];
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

}  // namespace

Operators attention_operators() {
  return {
      {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", attended},
      {"_scaled_dot_product_flash_attention_for_cpu_backward", attention_gradients},
  };
}

}  // namespace tenon::torch
