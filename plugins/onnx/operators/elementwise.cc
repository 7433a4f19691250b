// Arithmetic, comparisons and logic.
#include "operators/operators.h"
#include "tenon/sdk/frontend/formulas.h"

namespace tenon::onnx {
namespace {

template <Op kOp>
Results unary(Call& call) {
  return operation(kOp, {call.input(0)});
}

template <Op kOp>
Results binary(Call& call) {
  return operation(kOp, call.broadcast_inputs(2));
}

template <Op kOp>
Results swapped(Call& call) {
  const std::vector<Value> x = call.broadcast_inputs(2);
  return operation(kOp, {x[1], x[0]});
}

template <Op kOp>
Results variadic(Call& call) {
  return fold(kOp, call.broadcast_inputs());
}

template <Value (*kFunction)(Value)>
Results on_floats(Call& call) {
  return kFunction(call.float_input(0));
}

Results import_mean(Call& call) {
  const Value sum = fold(Op::Add, call.broadcast_inputs());
  return sum / dim_like(sum, std::ssize(call.inputs()));
}

Results import_erf(Call& call) {
  const Value x = call.input(0);
  return cast(operation(Op::Erf, {is_float(x.dtype()) ? x : cast(x, DType::F64)}), x.dtype());
}

Results import_pow(Call& call) {
  const std::vector<Value> inputs = call.broadcast_inputs(2);
  const Value base = inputs[0];
  const Value exponent = inputs[1];
  if (is_float(base.dtype())) return pow(base, cast(exponent, base.dtype()));
  if (is_float(exponent.dtype())) {
    return cast(pow(cast(base, DType::F64), cast(exponent, DType::F64)), base.dtype());
  }
  return integer_power(base, cast(exponent, DType::I64));
}

Results import_mod(Call& call) {
  const std::vector<Value> inputs = call.broadcast_inputs(2);
  return call.flag("fmod") ? operation(Op::Rem, inputs) : floored_remainder(inputs[0], inputs[1]);
}

Results import_bit_shift(Call& call) {
  if (!call.has("direction")) fail("the attribute 'direction' is missing");
  const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return operation(left ? Op::ShiftLeft : Op::ShiftRight, call.broadcast_inputs(2));
}

Results import_sign(Call& call) { return sign(call.input(0)); }

Results import_is_inf(Call& call) {
  const Value x = call.float_input(0);
  const auto detect = [&](std::string_view name, Scalar infinity) {
    const Value found = equal(x, scalar_like(x, infinity));
    return call.flag(name, true) ? found : broadcast(zero_like(found), x.shape());
  };
  return detect("detect_negative", lowest(x.dtype())) |
         detect("detect_positive", highest(x.dtype()));
}

Results import_where(Call& call) { return operation(Op::Select, call.broadcast_inputs(3)); }

Results import_clip(Call& call) {
  Value x = call.input(0);
  if (call.opset() < 11) {
    if (call.has("min")) x = maximum(x, scalar_like(x, call.real("min")));
    if (call.has("max")) x = minimum(x, scalar_like(x, call.real("max")));
    return x;
  }
  if (call.has_input(1)) x = maximum(x, call.scalar_input(1));
  if (call.has_input(2)) x = minimum(x, call.scalar_input(2));
  return x;
}

// Near zero, these two are their argument, whose sign and least digits the formulas would lose.
template <Value (*kFunction)(Value)>
Value unless_tiny(Value x) {
  return select(less(abs(x), scalar_like(x, 0x1p-60)), x, kFunction(x));
}

Value reciprocal(Value x) { return one_like(x) / x; }

constexpr Operator kElementwiseOperators[] = {
    {"Abs", unary<Op::Abs>},
    {"Acos", on_floats<acos>},
    {"Acosh", on_floats<acosh>},
    {"Add", binary<Op::Add>},
    {"And", binary<Op::And>},
    {"Asin", on_floats<asin>},
    {"Asinh", on_floats<asinh>},
    {"Atan", on_floats<atan>},
    {"Atanh", on_floats<atanh>},
    {"BitShift", import_bit_shift},
    {"BitwiseAnd", binary<Op::And>},
    {"BitwiseNot", unary<Op::Not>},
    {"BitwiseOr", binary<Op::Or>},
    {"BitwiseXor", binary<Op::Xor>},
    {"Ceil", unary<Op::Ceil>},
    {"Clip", import_clip},
    {"Cos", unary<Op::Cos>},
    {"Cosh", on_floats<cosh>},
    {"Div", binary<Op::Div>},
    {"Equal", binary<Op::Equal>},
    {"Erf", import_erf},
    {"Exp", unary<Op::Exp>},
    {"Expm1", on_floats<unless_tiny<expm1>>},
    {"Floor", unary<Op::Floor>},
    {"Greater", swapped<Op::Less>},
    {"GreaterOrEqual", swapped<Op::LessEqual>},
    {"IsInf", import_is_inf},
    {"IsNaN", on_floats<is_nan>},
    {"Less", binary<Op::Less>},
    {"LessOrEqual", binary<Op::LessEqual>},
    {"Log", unary<Op::Log>},
    {"Log1p", on_floats<unless_tiny<log1p>>},
    {"Max", variadic<Op::Max>},
    {"Mean", import_mean},
    {"Min", variadic<Op::Min>},
    {"Mod", import_mod},
    {"Mul", binary<Op::Mul>},
    {"Neg", unary<Op::Neg>},
    {"Not", unary<Op::Not>},
    {"Or", binary<Op::Or>},
    {"Pow", import_pow},
    {"Reciprocal", on_floats<reciprocal>},
    {"Round", unary<Op::Round>},
    {"Sign", import_sign},
    {"Sin", unary<Op::Sin>},
    {"Sinh", on_floats<sinh>},
    {"Sqrt", unary<Op::Sqrt>},
    {"Sub", binary<Op::Sub>},
    {"Sum", variadic<Op::Add>},
    {"Tan", on_floats<tan>},
    {"Tanh", unary<Op::Tanh>},
    {"Where", import_where},
    {"Xor", binary<Op::Xor>},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace tenon::onnx
