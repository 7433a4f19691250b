// The layers of state-space and linear-attention models.
#include <bit>
#include <numbers>

#include "operators/sliding.h"
#include "tenon/sdk/frontend/activations.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/transformers.h"

namespace tenon::onnx {
namespace {

Results import_causal_conv(Call& call) {
  const Value x = call.float_input(0);
  const Value weights = call.input(1);
  require_count("the input's shape", x.rank(), 3);
  require_count("the weights' shape", weights.rank(), 3);
  const int64_t channels = weights.shape()[0].constant();
  require_same_size(x.shape()[1], channels, "the weights do not fit the channels");
  const int64_t dilation = call.opset() < 29 ? 1 : call.count("dilation", 1);
  const int64_t taps = checked_count("the kernel's size", weights.shape()[2].constant());
  const Shape history{x.shape()[0], channels, (taps - 1) * dilation};
  const Value past = call.has_input(3) ? call.input(3) : broadcast(zero_like(x), history);
  require_same_shape(history, past.shape(), "the past state");
  const Value all = concat({past, x}, 2);
  const Sliding sliding{{taps}, {1}, {dilation}, {0}, {0}};
  Value y = conv(channels_last(all), transpose(weights, {2, 1, 0}), sliding, channels);
  if (call.has_input(2)) y = y + call.input(2);
  if (call.choice("activation", {"none", "silu", "swish"}) != "none") y = y * sigmoid(y);
  return std::vector{channels_first(y), slice_axis(all, 2, x.shape()[2], history[2])};
}

Results import_linear_attention(Call& call) {
  const int64_t query_heads = call.count("q_num_heads");
  const int64_t key_heads = call.count("kv_num_heads");
  const int64_t asked =
      call.opset() < 29 ? 0 : checked_count("v_num_heads", call.integer("v_num_heads", 0), 0);
  const int64_t heads = asked == 0 ? key_heads : asked;
  const std::string rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  call.ignore("chunk_size");
  const auto by_heads = [&](size_t index, const Dim& count) {
    const Value x = split_heads(call.sizes(), cast(call.float_input(index), DType::F32), count);
    const Shape& first = call.input(0).shape();
    require_same_shape({first[0], first[1]}, {x.shape()[0], x.shape()[2]},
                       "the batch and the tokens");
    return x;
  };
  const Value q = share_heads(call.sizes(), by_heads(0, query_heads), std::max(query_heads, heads));
  const Value k = share_heads(call.sizes(), by_heads(1, key_heads), heads);
  const Value v = by_heads(2, heads);
  std::optional<Value> decay;
  std::optional<Value> rate;
  if (rule.starts_with("gated")) decay = exp(by_heads(4, heads));
  if (rule.ends_with("delta")) rate = by_heads(5, require_rank(call.input(5), 3).shape()[2]);
  const Shape shape{q.shape()[0], heads, k.shape()[3], v.shape()[3]};
  const Value past =
      call.has_input(3) ? cast(call.input(3), DType::F32) : broadcast(zero_like(q), shape);
  require_same_shape(shape, past.shape(), "the past state");
  require_same_size(q.shape()[3], k.shape()[3], "the queries and the keys differ in size");
  if (q.shape()[2] == 0) {
    const Value none = broadcast(zero_like(q), {shape[0], 0, q.shape()[1] * shape[3]});
    const Value no_states = broadcast(zero_like(q), {shape[0], 0, heads, shape[2], shape[3]});
    return call.wants_output(2) ? std::vector{none, past, no_states} : std::vector{none, past};
  }

  const auto pass = [&](const Dim& token, const std::vector<Value>& carried) {
    const auto row = [&](Value x) { return slice_axis(x, 2, token, 1); };
    const auto column = [&](Value x) { return transpose_matrix(row(x)); };
    Value state = decay ? carried[0] * column(*decay) : carried[0];
    Value update = row(v);
    if (rate) update = row(*rate) * (update - reduce(Op::ReduceSum, column(k) * state, {2}));
    state = state + column(k) * update;
    const Value read = column(q) * share_heads(call.sizes(), state, q.shape()[1]);
    LoopPass result{{state}, {flatten_from(reduce(Op::ReduceSum, read, {2}), 1)}};
    if (call.wants_output(2)) result.kept.push_back(state);
    return result;
  };
  const LoopResults loop = repeat(call.graph(), {.count = q.shape()[2], .initial = {past}}, pass);
  const double scale = call.real("scale", 0);
  const Value y = move_axis(loop.stacked[0], 0, 1);
  std::vector results{scale != 0 ? y * scale : y / sqrt(dim_like(y, k.shape()[3])), loop.last[0]};
  if (call.wants_output(2)) results.push_back(move_axis(loop.stacked[1], 0, 1));
  return results;
}

Value log_add_exp(Value a, Value b) {
  return maximum(a, b) +
         select(equal(a, b), scalar_like(a, std::numbers::ln2), log1p(exp(-abs(a - b))));
}

// Each pass doubles the number of elements that a result covers.
Results import_log_cum_sum_exp(Call& call) {
  const Value x = call.float_input(0);
  const int64_t axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Dim length = x.shape()[axis];
  if (element_count(x.shape()) == 0) return x;
  const auto pass = [&](const Dim& round, const std::vector<Value>& carried) {
    const Value position = positions(call.graph(), DType::I64, length);
    const Value distance =
        operation(Op::ShiftLeft, {one_like(position), dim_like(position, round)});
    const Value earlier =
        gather(carried[0], maximum(position - distance, zero_like(position)), axis);
    const Value is_done = align_to_axis(less(position, distance), axis, x.rank());
    LoopPass result{{select(is_done, carried[0], log_add_exp(earlier, carried[0]))}};
    if (!length.is_constant())
      result.proceed = as_condition(less(distance + distance, dim_like(distance, length)));
    return result;
  };
  const int64_t rounds = std::bit_width(static_cast<uint64_t>(length.most() - 1));
  return repeat(call.graph(), {.count = rounds, .initial = {x}}, pass).last[0];
}

constexpr Operator kLinearRecurrenceOperators[] = {
    {"CausalConvWithState", import_causal_conv},
    {"LinearAttention", import_linear_attention},
    {"LogCumSumExp", import_log_cum_sum_exp},
};

}  // namespace

std::span<const Operator> linear_recurrence_operators() { return kLinearRecurrenceOperators; }

}  // namespace tenon::onnx
