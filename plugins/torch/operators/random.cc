// Random tensors and dropout. The numbers have PyTorch's distributions, and are Tenon's own.
#include <numbers>

#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/formulas.h"

namespace tenon::torch {
namespace {

Value uniform_of(Call& call, DType dtype, const Shape& shape) {
  return random_uniform(call.graph(), call.random_stream(), {dtype, shape});
}

// Of the declared shape, which the first argument or "size" gives.
TensorType drawn_type(Call& call) {
  call.ignore({0, "size"});
  return {is_float(call.result_dtype()) ? call.result_dtype() : DType::F32, call.result_shape()};
}

Value uniform(Call& call) {
  return random_uniform(call.graph(), call.random_stream(), drawn_type(call));
}

Value normal(Call& call) {
  const Value x = random_normal(call.graph(), call.random_stream(), drawn_type(call));
  return x * call.factor("std", x, 1) + call.factor("mean", x, 0);
}

// Of mean 1. It is never 0.
Value exponential(Value uniform) {
  return -log1p(-maximum(uniform, scalar_like(uniform, 0x1p-25)));
}

Value integers_between(Call& call) {
  const Shape shape = drawn_type(call).shape;
  const RandomWords words = random_words(call.graph(), call.random_stream(), shape);
  const Value bits = shift_left(cast(words[0], DType::U64), 32) | cast(words[1], DType::U64);
  const Value low = call.factor("low", bits, 0);
  return cast(operation(Op::Rem, {bits, call.operand("high", DType::U64) - low}) + low, DType::I64);
}

Value permutation(Call& call) {
  const Dim count = call.size(0);
  const RandomWords words = random_words(call.graph(), call.random_stream(), {count});
  return arg_sort(shift_left(cast(words[0], DType::U64), 32) | cast(words[1], DType::U64), 0, count,
                  false);
}

Value coin_flips(Call& call) {
  const Value x = uniform_of(call, DType::F32, drawn_type(call).shape);
  const bool has_own = !call.has("p") && call.mentions("bernoulli.default");
  return less(x, call.factor(has_own ? Key(0) : Key("p"), x, 0.5));
}

// Without replacement, the order of weights over exponential numbers is that of drawing in turn.
Value drawn_by_weight(Call& call) {
  const Value weights = widen(require_rank(call.tensor(0), 1));
  const int64_t last = weights.rank() - 1;
  const Dim count = call.size(1);
  if (!call.flag("replacement"))
    return arg_sort(weights / exponential(uniform_of(call, weights.dtype(), weights.shape())), last,
                    count, true);
  const Value sums = running_total(Op::RunningSum, weights, last);
  const Dim size = weights.shape().at(last);
  const Value drawn = search_sorted(sums, uniform_of(call, weights.dtype(), call.result_shape()) *
                                              slice_axis(sums, last, size - 1, 1));
  return minimum(drawn, position_of_extreme(Op::ReduceMax, sums, last, false));
}

Results dropout(Call& call) {
  const Value x = call.tensor(0);
  const double rate = call.real("p", 0);
  const bool trains = call.flag("train", true);
  if (!trains || rate == 0) return {x, broadcast(cast(one_like(x), DType::Bool), x.shape())};
  if (call.mentions("alpha")) fail("it is supported only outside training");
  const bool is_by_channel = call.mentions("feature");
  Shape mask = is_by_channel ? dims_between(x, 0, 2) : x.shape();
  mask.resize(x.rank(), 1);
  return dropped_out(call, widen(x), rate, mask);
}

}  // namespace

Results dropped_out(Call& call, Value x, double rate, const Shape& mask_shape) {
  const Value is_kept = random_flags(call.graph(), call.random_stream(), mask_shape, 1 - rate);
  return {x * select(is_kept, scalar_like(x, rate < 1 ? 1 / (1 - rate) : 0), zero_like(x)),
          is_kept};
}

Operators random_operators() {
  return {
      {"rand rand_like uniform",
       [](Call& call) {
         const Value x = uniform(call);
         const Value from = call.factor("from", x, 0);
         return call.has("from") || call.has("to") ? x * (call.factor("to", x, 1) - from) + from
                                                   : x;
       }},
      {"randn randn_like normal normal_functional", normal},
      {"log_normal",
       [](Call& call) {
         const Value x = random_normal(call.graph(), call.random_stream(), drawn_type(call));
         return exp(x * call.factor("std", x, 2) + call.factor("mean", x, 1));
       }},
      {"exponential",
       [](Call& call) {
         const Value x = exponential(uniform(call));
         return x / call.factor("lambd", x, 1);
       }},
      {"geometric",
       [](Call& call) {
         const Value x = exponential(uniform(call));
         return ceil(x / -log1p(-call.factor("p", x, 1)));
       }},
      {"cauchy",
       [](Call& call) {
         const Value x = tan((uniform(call) + -0.5) * std::numbers::pi);
         return x * call.factor("sigma", x, 1) + call.factor("median", x, 0);
       }},
      {"randint randint_like", integers_between},
      {"randperm", permutation},
      {"bernoulli", coin_flips},
      {"multinomial", drawn_by_weight},
      {"dropout feature_dropout alpha_dropout feature_alpha_dropout", dropout, Operator::MayView},
      {"native_dropout", dropout},
  };
}

}  // namespace tenon::torch
