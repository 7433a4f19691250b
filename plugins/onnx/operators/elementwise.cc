// Arithmetic, comparisons and logic.
#include <numbers>

#include "operators/operators.h"
#include "tenon/sdk/frontend/tensor_ops.h"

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

// By squaring. Only 0, 1 and -1 have powers from the 64th on that do not overflow, and those depend
// on the exponent's parity alone.
Value integer_power(Value base, Value exponent) {
  const auto bit = [&](int64_t mask) {
    return cast(exponent & scalar_like(exponent, mask), DType::Bool);
  };
  const Value one = one_like(base);
  Value result = select(bit(1), base, one);
  Value square = base * base;
  const Value beyond = select(is_negative(exponent), one / base * (one / base), square);
  result = result * select(bit(~int64_t{63}), beyond, one);
  for (int64_t mask = 2; mask < 64; mask *= 2) {
    result = result * select(bit(mask), square, one);
    square = square * square;
  }
  return result;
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

Value with_sign_of(Value x, Value magnitude) {
  return select(is_negative(x), -magnitude, magnitude);
}

Results import_mod(Call& call) {
  const std::vector<Value> inputs = call.broadcast_inputs(2);
  const Value divisor = inputs[1];
  const Value rest = operation(Op::Rem, inputs);
  if (call.flag("fmod") || is_unsigned(rest.dtype())) return rest;
  const Value wrong_sign =
      select(is_negative(divisor), less(zero_like(rest), rest), is_negative(rest));
  const Value result = select(wrong_sign, rest + divisor, rest);
  // A zero has the divisor's sign too.
  return is_float(rest.dtype()) ? with_sign_of(divisor, abs(result)) : result;
}

Results import_bit_shift(Call& call) {
  if (!call.has("direction")) fail("the attribute 'direction' is missing");
  const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return operation(left ? Op::ShiftLeft : Op::ShiftRight, call.broadcast_inputs(2));
}

Results import_sign(Call& call) {
  const Value x = call.input(0);
  return select(less(zero_like(x), x), one_like(x),
                select(is_negative(x), scalar_like(x, -1.0), x));
}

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
Value tan(Value x) { return operation(Op::Sin, {x}) / operation(Op::Cos, {x}); }

Value cosh(Value x) {
  // exp(|x|) overflows before its half does.
  const Value root = exp(abs(x) * 0.5);
  return root * 0.5 * root + exp(-abs(x)) * 0.5;
}

Value sinh(Value x) { return tanh(x) * cosh(x); }

// The angle of the point (x, y), where neither is negative. A guess that is within 0.004 is refined
// by steps that each cube the error.
Value first_quadrant_angle(Value y, Value x) {
  const Value slope = minimum(x, y) / maximum(x, y);
  Value angle = slope * (slope * -0.273 + (std::numbers::pi / 4 + 0.273));
  for (int step = 0; step < (x.dtype() == DType::F32 ? 1 : 2); ++step) {
    const Value tangent = tan(angle);
    angle = angle + (slope - tangent) / (slope * tangent + 1.0);
  }
  return select(less(x, y), -angle + std::numbers::pi / 2, angle);
}

Value other_leg(Value x) { return sqrt((-x + 1.0) * (x + 1.0)); }
Value atan(Value x) { return with_sign_of(x, first_quadrant_angle(abs(x), one_like(x))); }
Value asin(Value x) { return with_sign_of(x, first_quadrant_angle(abs(x), other_leg(x))); }

Value acos(Value x) {
  const Value angle = first_quadrant_angle(other_leg(x), abs(x));
  return select(is_negative(x), -angle + std::numbers::pi, angle);
}

// Beyond this, x * x + 1 is x * x in either float type, and may overflow.
constexpr double kHuge = 1e9;

Value asinh(Value x) {
  const Value a = abs(x);
  const Value moderate = log1p(a + a * a / (sqrt(a * a + 1.0) + 1.0));
  return with_sign_of(x,
                      select(less(a, scalar_like(x, kHuge)), moderate, log(a) + std::numbers::ln2));
}

Value acosh(Value x) {
  const Value moderate = log1p(x + -1.0 + sqrt(x + -1.0) * sqrt(x + 1.0));
  return select(less(x, scalar_like(x, kHuge)), moderate, log(x) + std::numbers::ln2);
}

Value atanh(Value x) { return (log1p(x) - log1p(-x)) * 0.5; }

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
