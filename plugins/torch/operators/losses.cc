// Loss functions.
#include "tenon/sdk/frontend/losses.h"

#include "operators/operators.h"
#include "tenon/sdk/frontend/activations.h"

namespace tenon::torch {
namespace {

enum Reduction : uint8_t { NoReduction, MeanOfAll, SumOfAll };

constexpr int64_t kDefaultIgnoredLabel = -100;

Value reduced_loss(Value losses, Call& call, std::optional<Value> total_weight = {}) {
  const int64_t reduction = call.integer("reduction", MeanOfAll);
  if (reduction == NoReduction) return losses;
  const Value sum = sum_of_all(losses);
  return reduction == SumOfAll
             ? sum
             : sum / total_weight.value_or(dim_like(sum, element_count(losses.shape())));
}

std::optional<Value> class_weights(Call& call) {
  return call.has("weight") ? std::optional(call.operand("weight", call.math_dtype()))
                            : std::nullopt;
}

// As [samples, classes, ...].
Value scores_of(Call& call) {
  const Value x = require_rank(call.self(), 1);
  return x.rank() == 1 ? unsqueeze(x, {0}) : x;
}

LabelLosses losses_by_label(Value log_probabilities, Call& call) {
  Value labels = cast(with_an_axis(call.tensor(1)), DType::I64);
  const int64_t ignored = call.integer("ignore_index", kDefaultIgnoredLabel);
  // Any other negative label is an error.
  const Value is_wrong = is_negative(labels) & !equal(labels, scalar_like(labels, ignored));
  labels = select(is_wrong, scalar_like(labels, lowest(DType::I64)), labels);
  return label_losses(log_probabilities, labels, class_weights(call), ignored);
}

Results negative_log_likelihood(Call& call) {
  const auto [losses, weights] = losses_by_label(scores_of(call), call);
  const Value total = sum_of_all(weights);
  return {reduced_loss(losses, call, total),
          call.integer("reduction", MeanOfAll) == NoReduction ? zero_like(total) : total};
}

Value cross_entropy(Call& call) {
  const Value logarithms = log_softmax(scores_of(call), 1);
  const double smoothing = call.real("label_smoothing", 0);
  const Value share =
      scalar_like(logarithms, smoothing) / dim_like(logarithms, logarithms.shape().at(1));
  const std::optional<Value> weights = class_weights(call);
  const Value weighted =
      weights ? logarithms * align_to_axis(*weights, 1, logarithms.rank()) : logarithms;
  const auto over_classes = [](Value x) { return -squeeze(reduce(Op::ReduceSum, x, {1}), {1}); };
  if (is_float(call.tensor(1).dtype())) {
    call.ignore({"ignore_index"});
    return reduced_loss(
        over_classes(weighted * (call.operand(1, weighted.dtype()) * (1 - smoothing) + share)),
        call);
  }
  LabelLosses own = losses_by_label(logarithms, call);
  if (smoothing != 0) {
    const Value labels = with_an_axis(call.tensor(1));
    const Value is_ignored =
        equal(labels, scalar_like(labels, call.integer("ignore_index", kDefaultIgnoredLabel)));
    own.loss = own.loss * (1 - smoothing) +
               select(is_ignored, zero_like(share), over_classes(weighted) * share);
  }
  return reduced_loss(own.loss, call, sum_of_all(own.weight));
}

Value error_of(Value x, Call& call) { return x - call.operand(1, x.dtype()); }

// Quadratic up to `limit`, and beyond it of that slope.
Value huber(Value error, Value limit) {
  return select(less(abs(error), limit), square(error) * 0.5, limit * (abs(error) - limit * 0.5));
}

Value smooth_absolute_error(Value x, Call& call) {
  const Value error = error_of(x, call);
  const Value beta = call.factor("beta", x, 1);
  return reduced_loss(call.real("beta", 1) == 0 ? abs(error) : huber(error, beta) / beta, call);
}

Value divergence(Value x, Call& call) {
  const Value target = call.operand(1, x.dtype());
  if (call.flag("log_target")) return reduced_loss(exp(target) * (target - x), call);
  return reduced_loss(select(is_zero(target), target, target * log(target)) - target * x, call);
}

Value binary_cross_entropy(Value x, Call& call) {
  constexpr double kLeastLogarithm = -100;
  const Value target = call.operand(1, x.dtype());
  const bool has_logits = call.mentions("logits");
  const Value least = scalar_like(x, kLeastLogarithm);
  Value if_true = has_logits ? softplus(-x) : -maximum(log(x), least);
  const Value if_false = has_logits ? softplus(x) : -maximum(log1p(-x), least);
  if (call.has("pos_weight")) if_true = if_true * call.operand("pos_weight", x.dtype());
  const Value losses = target * if_true + (-target + 1.0) * if_false;
  return reduced_loss(losses * class_weights(call).value_or(one_like(x)), call);
}

}  // namespace

Operators loss_operators() {
  return {
      {"nll_loss nll_loss_nd nll_loss2d nll_loss_forward nll_loss2d_forward",
       negative_log_likelihood},
      {"cross_entropy_loss", cross_entropy},
      {"mse_loss",
       [](Value x, Call& call) { return reduced_loss(square(error_of(x, call)), call); }},
      {"l1_loss", [](Value x, Call& call) { return reduced_loss(abs(error_of(x, call)), call); }},
      {"huber_loss",
       [](Value x, Call& call) {
         return reduced_loss(huber(error_of(x, call), call.factor("delta", x, 1)), call);
       }},
      {"kl_div", divergence},
      {"smooth_l1_loss", smooth_absolute_error},
      {"binary_cross_entropy binary_cross_entropy_with_logits", binary_cross_entropy},
  };
}

}  // namespace tenon::torch
