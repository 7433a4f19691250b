// Arithmetic, comparisons and logic on each element.
#include <numbers>

#include "operators/operators.h"
#include "tenon/sdk/frontend/formulas.h"

namespace tenon::torch {
namespace {

template <Op op>
Value unary(Value x) {
  return operation(op, {x});
}

template <Op op>
Value binary(Value a, Value b) {
  return operation(op, {a, b});
}

template <Op op>
Value rounded(Value x) {
  return is_float(x.dtype()) ? operation(op, {x}) : x;
}

Value truncated(Value x) {
  return is_float(x.dtype()) ? select(is_negative(x), ceil(x), floor(x)) : x;
}

Value scaled_by(Call& call, Key key, Value x) {
  return call.has(key) ? x * call.factor(key, x, 1) : x;
}

Value other_operand(Call& call) {
  return scaled_by(call, "alpha", call.operand(1, call.math_dtype()));
}

// As Python's, which corrects a quotient that was rounded across a whole number.
Value floor_divide(Value a, Value b) {
  const Value remainder = operation(Op::Rem, {a, b});
  const Value is_short = (is_negative(remainder) ^ is_negative(b)) & !is_zero(remainder);
  const Value quotient = (a - remainder) / b - cast(is_short, a.dtype());
  if (!is_float(a.dtype())) return quotient;
  return select(is_zero(b), a / b, operation(Op::Round, {quotient}));
}

Value divide(Value a, Call& call) {
  const std::string rounding = call.text("rounding_mode");
  const Value b = call.operand(1, a.dtype());
  if (rounding == "floor") return floor_divide(a, b);
  return rounding == "trunc" ? truncated(a / b) : a / b;
}

Value power(Value base, Call& call) {
  const Value exponent = call.operand(1, base.dtype());
  if (!is_float(base.dtype())) return integer_power(base, cast(exponent, DType::I64));
  if (call.argument(1).kind != Argument::Kind::Number) return pow(base, exponent);
  const double constant = call.real(1, 0);
  if (constant == 0.5) return sqrt(base);
  if (constant == -0.5) return reciprocal(sqrt(base));
  if (constant == -1) return reciprocal(base);
  if (constant == 2) return base * base;
  return constant == 3 ? base * base * base : pow(base, exponent);
}

Value round_to_decimals(Value x, Call& call) {
  const int64_t decimals = call.integer("decimals", 0);
  if (decimals == 0 || !is_float(x.dtype())) return rounded<Op::Round>(x);
  const Value scale = scalar_like(x, std::pow(10.0, std::abs(decimals)));
  return decimals > 0 ? rounded<Op::Round>(x * scale) / scale
                      : rounded<Op::Round>(x / scale) * scale;
}

Value clamp_between(Value x, Call& call) {
  if (call.has("min")) x = maximum(x, call.operand("min", x.dtype()));
  return call.has("max") ? minimum(x, call.operand("max", x.dtype())) : x;
}

Value copy_sign(Value magnitude, Value sign) {
  const Value positive = abs(magnitude);
  return select(has_sign_bit(sign), -positive, positive);
}

template <Op op>
Value extreme_of_numbers(Value a, Value b) {
  return select(is_nan(a), b, select(is_nan(b), a, operation(op, {a, b})));
}

Value interpolate_linearly(Value start, Call& call) {
  const Value end = call.operand(1, start.dtype());
  const Value weight = call.operand(2, start.dtype());
  return select(less(abs(weight), scalar_like(start, 0.5)), start + weight * (end - start),
                end - (end - start) * (-weight + 1.0));
}

Value replace_non_numbers(Value x, Call& call) {
  if (!is_float(x.dtype())) return x;
  constexpr double kMostF16 = 65504;
  constexpr double kMostBF16 = 0x1.FEp127;
  const DType dtype = call.result_dtype();
  const double most = dtype == DType::F16    ? kMostF16
                      : dtype == DType::BF16 ? kMostBF16
                      : dtype == DType::F32  ? std::numeric_limits<float>::max()
                                             : std::numeric_limits<double>::max();
  const Value finite =
      select(is_negative(x), call.factor("neginf", x, -most), call.factor("posinf", x, most));
  return select(is_finite(x), x, select(is_nan(x), call.factor("nan", x, 0), finite));
}

// The neighbours of a float have the next encodings.
Value next_after(Call& call) {
  const Value from = call.operand(0, call.result_dtype());
  const Value to = call.operand(1, from.dtype());
  const int64_t bytes = size_of(from.dtype());
  const DType integer = bytes == 2 ? DType::I16 : bytes == 4 ? DType::I32 : DType::I64;
  const Value bits = bitcast(from, integer);
  const Value step = select(less(from, to) ^ is_negative(from), one_like(bits), -one_like(bits));
  const Value least = (bitcast(to, integer) & scalar_like(bits, lowest(integer))) | one_like(bits);
  const Value next = bitcast(select(is_zero(from), least, bits + step), from.dtype());
  return select(is_nan(from) | is_nan(to), nan_like(from), select(equal(from, to), to, next));
}

template <Op op, bool is_swapped = false, bool is_negated = false>
Value compare(Call& call) {
  const DType common = call.promoted({0, 1});
  const DType dtype = common == DType::Bool ? DType::U8 : common;
  const Value result = operation(
      op, {call.operand(is_swapped ? 1 : 0, dtype), call.operand(is_swapped ? 0 : 1, dtype)});
  return is_negated ? !result : result;
}

template <Op op>
Value logical(Call& call) {
  return operation(op, {call.operand(0, DType::Bool), call.operand(1, DType::Bool)});
}

template <Op op>
Value bitwise(Call& call) {
  return operation(op,
                   {call.operand(0, call.result_dtype()), call.operand(1, call.result_dtype())});
}

// Every integer is finite.
Value as_real(Call& call) {
  const Value x = call.tensor(0);
  return is_float(x.dtype()) ? widen(x) : cast(x, DType::F32);
}

Value are_close(Call& call) {
  const DType common = call.promoted({0, 1});
  const DType dtype = is_float(common) ? arithmetic_dtype(common) : DType::F32;
  const Value a = call.operand(0, dtype);
  const Value b = call.operand(1, dtype);
  const Value allowed = call.factor("atol", a, 1e-8) + abs(call.factor("rtol", a, 1e-5) * b);
  const Value is_close = equal(call.operand(0, common), call.operand(1, common)) |
                         (is_finite(a - b) & less_equal(abs(a - b), allowed));
  return call.flag("equal_nan") ? is_close | (is_nan(a) & is_nan(b)) : is_close;
}

Value is_infinite(Call& call) {
  const Value x = as_real(call);
  return equal(call.mentions("neg") ? -x : call.mentions("pos") ? x : abs(x), infinity_like(x));
}

Value choose(Call& call, Key condition, Key if_true, Key if_false) {
  const DType dtype = call.result_dtype();
  return select(cast(call.tensor(condition), DType::Bool), call.operand(if_true, dtype),
                call.operand(if_false, dtype));
}

}  // namespace

Value hypotenuse(Value a, Value b) {
  const Value larger = maximum(abs(a), abs(b));
  const Value length = larger * sqrt(square(minimum(abs(a), abs(b)) / larger) + 1.0);
  const Value is_infinite = equal(abs(a), infinity_like(a)) | equal(abs(b), infinity_like(a));
  return select(is_infinite, infinity_like(a), select(is_zero(larger), larger, length));
}

Value log_add_exp(Value a, Value b) {
  const Value gap = select(equal(a, b), zero_like(a), abs(a - b));
  return maximum(a, b) + log1p(exp(-gap));
}

Operators arithmetic_operators() {
  using std::numbers::ln10, std::numbers::ln2, std::numbers::pi;
  return {
      {"add", [](Call& call) { return call.self() + other_operand(call); }, Operator::ByParts},
      {"sub subtract", [](Call& call) { return call.self() - other_operand(call); },
       Operator::ByParts},
      {"rsub",
       [](Call& call) {
         return call.operand(1, call.math_dtype()) - scaled_by(call, "alpha", call.self());
       }},
      {"neg negative", unary<Op::Neg>, Operator::ByParts},
      {"mul multiply", binary<Op::Mul>},
      {"div true_divide divide", divide},
      {"abs absolute", unary<Op::Abs>},
      {"exp", unary<Op::Exp>},
      {"floor_divide", floor_divide},
      {"fmod", binary<Op::Rem>},
      {"remainder", floored_remainder},
      {"pow", power},
      {"square", square},
      {"reciprocal", reciprocal},
      {"sqrt", unary<Op::Sqrt>},
      {"rsqrt", [](Value x) { return reciprocal(sqrt(x)); }},
      {"exp2", [](Value x) { return pow(scalar_like(x, 2.0), x); }},
      {"ldexp", [](Value x, Value exponent) { return x * pow(scalar_like(x, 2.0), exponent); }},
      {"expm1", [](Value x) { return expm1(x); }},
      {"log", unary<Op::Log>},
      {"log2", [](Value x) { return log(x) / scalar_like(x, ln2); }},
      {"log10", [](Value x) { return log(x) / scalar_like(x, ln10); }},
      {"log1p", [](Value x) { return log1p(x); }},
      {"logaddexp", log_add_exp},
      {"sin", unary<Op::Sin>},
      {"cos", unary<Op::Cos>},
      {"tan", [](Value x) { return tan(x); }},
      {"asin arcsin", [](Value x) { return asin(x); }},
      {"acos arccos", [](Value x) { return acos(x); }},
      {"atan arctan", [](Value x) { return atan(x); }},
      {"atan2 arctan2", [](Value y, Value x) { return atan2(y, x); }},
      {"sinh", [](Value x) { return sinh(x); }},
      {"cosh", [](Value x) { return cosh(x); }},
      {"tanh", unary<Op::Tanh>},
      {"asinh arcsinh", [](Value x) { return asinh(x); }},
      {"acosh arccosh", [](Value x) { return acosh(x); }},
      {"atanh arctanh", [](Value x) { return atanh(x); }},
      {"deg2rad", [](Value x) { return x * (pi / 180); }},
      {"rad2deg", [](Value x) { return x * (180 / pi); }},
      {"hypot", hypotenuse},
      {"floor", rounded<Op::Floor>},
      {"ceil", rounded<Op::Ceil>},
      {"trunc fix", truncated},
      {"round", round_to_decimals},
      {"frac", [](Value x) { return x - truncated(x); }},
      {"sign sgn", [](Value x) { return select(is_nan(x), zero_like(x), sign(x)); }},
      {"copysign", copy_sign},
      {"nextafter", next_after},
      {"maximum max.other", binary<Op::Max>},
      {"minimum min.other", binary<Op::Min>},
      {"fmax", extreme_of_numbers<Op::Max>},
      {"fmin", extreme_of_numbers<Op::Min>},
      {"clamp clip clamp_min clamp_max", clamp_between},
      {"lerp", interpolate_linearly},
      {"addcmul",
       [](Value x, Call& call) {
         return x +
                scaled_by(call, "value", call.operand(1, x.dtype())) * call.operand(2, x.dtype());
       }},
      {"addcdiv",
       [](Value x, Call& call) {
         return x +
                scaled_by(call, "value", call.operand(1, x.dtype())) / call.operand(2, x.dtype());
       }},
      {"prims::fma",
       [](Value x, Call& call) {
         return x * call.operand(1, x.dtype()) + call.operand(2, x.dtype());
       }},
      {"nan_to_num", replace_non_numbers},
      {"eq", compare<Op::Equal>},
      {"ne not_equal", compare<Op::Equal, false, true>},
      {"lt less", compare<Op::Less>},
      {"le less_equal", compare<Op::LessEqual>},
      {"gt greater", compare<Op::Less, true>},
      {"ge greater_equal", compare<Op::LessEqual, true>},
      {"isnan", [](Call& call) { return is_nan(as_real(call)); }},
      {"isfinite", [](Call& call) { return is_finite(as_real(call)); }},
      {"isinf isneginf isposinf", is_infinite},
      {"isclose", are_close},
      {"signbit", [](Call& call) { return has_sign_bit(as_real(call)); }},
      {"logical_and", logical<Op::And>},
      {"logical_or", logical<Op::Or>},
      {"logical_xor", logical<Op::Xor>},
      {"logical_not", [](Call& call) { return !call.operand(0, DType::Bool); }},
      {"bitwise_and __and__", bitwise<Op::And>},
      {"bitwise_or __or__", bitwise<Op::Or>},
      {"bitwise_xor __xor__", bitwise<Op::Xor>},
      {"bitwise_not", [](Call& call) { return !call.tensor(0); }},
      {"bitwise_left_shift __lshift__", bitwise<Op::ShiftLeft>},
      {"bitwise_right_shift __rshift__", bitwise<Op::ShiftRight>},
      {"where", [](Call& call) { return choose(call, 0, 1, 2); }, Operator::ByParts},
      {"masked_fill", [](Call& call) { return choose(call, 1, 2, 0); }, Operator::ByParts},
  };
}

}  // namespace tenon::torch
