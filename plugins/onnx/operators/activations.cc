// Activations and the softmax family.
#include "tenon/sdk/frontend/activations.h"
#include "operators/operators.h"

namespace tenon::onnx {
namespace {

Value sigmoid_of(Call&, Value x) { return sigmoid(x); }
Value softplus_of(Call&, Value x) { return softplus(x); }
Value softsign_of(Call&, Value x) { return softsign(x); }
Value mish(Call&, Value x) { return x * tanh(softplus(x)); }
Value leaky_relu(Call& call, Value x) { return leaky(x, x * call.real("alpha", 0.01)); }
Value elu(Call& call, Value x) { return leaky(x, expm1(x) * call.real("alpha", 1)); }
Value hard_swish_of(Call&, Value x) { return hard_swish(x); }

Value hard_sigmoid_of(Call& call, Value x) {
  return hard_sigmoid(x, call.real("alpha", 0.2), call.real("beta", 0.5));
}

Value swish(Call& call, Value x) {
  const double alpha = call.real("alpha", 1);
  return x * sigmoid(alpha == 1 ? x : x * alpha);
}

Value selu(Call& call, Value x) {
  return leaky(x, expm1(x) * call.real("alpha", kSeluAlpha)) * call.real("gamma", kSeluGamma);
}

Value celu(Call& call, Value x) {
  const Value alpha = scalar_like(x, call.real("alpha", 1));
  return leaky(x, expm1(x / alpha) * alpha);
}

Value thresholded_relu_of(Call& call, Value x) {
  return thresholded_relu(x, call.real("alpha", 1));
}

Results import_shrink(Call& call) {
  const Value given = call.input(0);
  const Value x = is_float(given.dtype()) ? given : cast(given, DType::F64);
  const double bias = call.real("bias", 0);
  const Value limit = scalar_like(x, call.real("lambd", 0.5));
  return cast(select(less(x, -limit), x + bias, select(less(limit, x), x + -bias, zero_like(x))),
              given.dtype());
}

Value gelu(Call& call, Value x) {
  return tenon::gelu(x, call.choice("approximate", {"none", "tanh"}) == "tanh");
}

template <Value (*kFunction)(Call&, Value)>
Results activation(Call& call) {
  return kFunction(call, call.float_input(0));
}

Results import_relu(Call& call) { return relu(call.input(0)); }

Results import_prelu(Call& call) {
  // Before opset 7, a vector has a slope for each channel.
  if (call.opset() < 7 && call.input(0).rank() > 1 && call.input(1).rank() == 1)
    call.replace_inputs({call.input(0), align_to_axis(call.input(1), 1, call.input(0).rank())});
  const std::vector<Value> x = call.broadcast_inputs(2);
  return leaky(x[0], x[0] * x[1]);
}

template <Value (*kGate)(Call&, Value)>
Results gated(Call& call) {
  require_same_shape(call.input(0).shape(), call.input(1).shape(), "the second input");
  return kGate(call, call.float_input(0)) * call.input(1);
}

Value hardmax(Value x, int64_t axis) {
  if (x.shape()[axis] == 0) return x;
  const Value index = positions(x.graph(), DType::I64, x.shape()[axis], axis, x.rank());
  return cast(equal(index, position_of_extreme(Op::ReduceMax, x, axis, false)), x.dtype());
}

// Before opset 13, these work on all the axes from `axis` on at once.
template <Value (*kFunction)(Value, int64_t)>
Results along_axis(Call& call) {
  const Value x = call.float_input(0);
  const bool flattens = call.opset() < 13;
  const int64_t axis = resolve_axis(call.integer("axis", flattens ? 1 : -1), x.rank());
  return reshape(kFunction(flattens ? flatten_from(x, axis) : x, axis), x.shape());
}

constexpr Operator kActivationOperators[] = {
    {"Celu", activation<celu>},
    {"Elu", activation<elu>},
    {"GeGLU", gated<gelu>},
    {"Gelu", activation<gelu>},
    {"HardSigmoid", activation<hard_sigmoid_of>},
    {"HardSwish", activation<hard_swish_of>},
    {"Hardmax", along_axis<hardmax>},
    {"LeakyRelu", activation<leaky_relu>},
    {"LogSoftmax", along_axis<log_softmax>},
    {"Mish", activation<mish>},
    {"PRelu", import_prelu},
    {"Relu", import_relu},
    {"Selu", activation<selu>},
    {"Shrink", import_shrink},
    {"Sigmoid", activation<sigmoid_of>},
    {"Softmax", along_axis<softmax>},
    {"Softplus", activation<softplus_of>},
    {"Softsign", activation<softsign_of>},
    {"SwiGLU", gated<swish>},
    {"Swish", activation<swish>},
    {"ThresholdedRelu", activation<thresholded_relu_of>},
};

}  // namespace

std::span<const Operator> activation_operators() { return kActivationOperators; }

}  // namespace tenon::onnx
