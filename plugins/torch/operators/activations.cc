// Activations.
#include "tenon/sdk/frontend/activations.h"

#include "operators/operators.h"
#include "tenon/sdk/frontend/formulas.h"

namespace tenon::torch {
namespace {

Value gelu_as_given(Value x, Call& call) { return gelu(x, call.text("approximate") == "tanh"); }

Value exponential_unit(Value x, Value alpha, Value scale, Value input_scale) {
  return select(less(zero_like(x), x), x, expm1(x * input_scale) * alpha) * scale;
}

Value scaled_softplus(Value x, Call& call) {
  const Value beta = call.factor("beta", x, 1);
  return select(less(call.factor("threshold", x, 20), x * beta), x, softplus(x * beta) / beta);
}

Value gated_unit(Value x, Call& call) {
  const int64_t axis = call.axis("dim", x, -1);
  const Dim half = floor_div(x.shape().at(axis), 2);
  return slice_axis(x, axis, 0, half) * sigmoid(slice_axis(x, axis, half, half));
}

Value parametric_relu(Value x, Call& call) {
  const Value slopes = flatten_from(call.operand(1, x.dtype()), 0);
  return leaky(x, x * (x.rank() < 2 ? reshape(slopes, {}) : align_to_axis(slopes, 1, x.rank())));
}

Value plain_softmax(Value x, Call& call) { return softmax(with_an_axis(x), call.axis("dim", x)); }

// A row that is all masked gives zeros.
Value safe_softmax(Value x, Call& call) {
  const Value greatest = reduce(Op::ReduceMax, with_an_axis(x), {call.axis("dim", x)});
  return select(equal(greatest, -infinity_like(x)), zero_like(x), plain_softmax(x, call));
}

Value shrink(Value x, Call& call) {
  const Value limit = call.factor("lambd", x, 0.5);
  return select(less_equal(abs(x), limit), zero_like(x),
                call.mentions("soft") ? x - with_sign_of(x, limit) : x);
}

Value logit(Value x, Call& call) {
  if (const double margin = call.real("eps", -1); margin >= 0)
    x = select(less(x, scalar_like(x, margin)), scalar_like(x, margin),
               minimum(x, scalar_like(x, 1 - margin)));
  return log(x / (-x + 1.0));
}

}  // namespace

Operators activation_operators() {
  return {
      {"relu", relu},
      {"relu6", [](Value x) { return minimum(relu(x), scalar_like(x, 6.0)); }},
      {"hardtanh",
       [](Value x, Call& call) {
         return clamp(x, call.factor("min_val", x, -1), call.factor("max_val", x, 1));
       }},
      {"leaky_relu",
       [](Value x, Call& call) { return leaky(x, x * call.factor("negative_slope", x, 0.01)); }},
      {"prelu", parametric_relu},
      {"threshold",
       [](Value x, Call& call) {
         return select(less_equal(x, call.factor(1, x, 0)), call.factor(2, x, 0), x);
       }},
      {"elu",
       [](Value x, Call& call) {
         return exponential_unit(x, call.factor("alpha", x, 1), call.factor("scale", x, 1),
                                 call.factor("input_scale", x, 1));
       }},
      {"celu",
       [](Value x, Call& call) {
         const Value alpha = call.factor("alpha", x, 1);
         return exponential_unit(x, alpha, one_like(x), reciprocal(alpha));
       }},
      {"selu",
       [](Value x) {
         return exponential_unit(x, scalar_like(x, kSeluAlpha), scalar_like(x, kSeluGamma),
                                 one_like(x));
       }},
      {"gelu", gelu_as_given},
      {"gelu_backward",
       [](Value gradient, Call& call) {
         return gradient_of(gradient, call, [&](Value x) { return gelu_as_given(x, call); });
       }},
      {"sigmoid special_expit", sigmoid},
      {"logit special_logit", logit},
      {"log_sigmoid", [](Value x) { return -softplus(-x); }},
      {"silu", [](Value x) { return x * sigmoid(x); }},
      {"mish", [](Value x) { return x * tanh(softplus(x)); }},
      {"softplus", scaled_softplus},
      {"hardsigmoid", [](Value x) { return hard_sigmoid(x, 1.0 / 6, 0.5); }},
      {"hardswish", hard_swish},
      {"hardshrink softshrink", shrink},
      {"glu", gated_unit},
      {"softmax _softmax", plain_softmax},
      {"_safe_softmax", safe_softmax},
      {"log_softmax _log_softmax",
       [](Value x, Call& call) { return log_softmax(with_an_axis(x), call.axis("dim", x)); }},
  };
}

}  // namespace tenon::torch
