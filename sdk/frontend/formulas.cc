#include "tenon/sdk/frontend/formulas.h"

#include <array>
#include <numbers>

namespace tenon::frontend {
namespace {

// Of a slope from 0 to 1. For float32 this is a minimax fit, within 2e-8.
Value angle_of_slope(Value slope) {
  constexpr std::array kHighestFirst{0.00292068453, -0.0163678984, 0.0432118147, -0.0755221056,
                                     0.10666003,    -0.142110549,  0.199937728,  -0.333331527};
  const Value square = slope * slope;
  Value series = square * kHighestFirst[0];
  for (const double each : std::span(kHighestFirst).subspan(1)) series = (series + each) * square;
  const Value angle = slope * series + slope;
  if (slope.dtype() != DType::F64) return angle;
  // This step cubes the error.
  const Value tangent = tan(angle);
  return angle + (slope - tangent) / (slope * tangent + 1.0);
}

// The angle of the point (x, y), where neither is negative.
Value first_quadrant_angle(Value y, Value x) {
  const Value angle = angle_of_slope(minimum(x, y) / maximum(x, y));
  return select(less(x, y), -angle + std::numbers::pi / 2, angle);
}

Value other_leg(Value x) { return sqrt((-x + 1.0) * (x + 1.0)); }

// Beyond this, x * x + 1 is x * x in either float type, and may overflow.
constexpr double kHuge = 1e9;

// The magnitude, with a slope of 1 or -1 at zero too.
Value unsigned_part(Value x) { return select(has_sign_bit(x), -x, x); }

}  // namespace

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

Value with_sign_of(Value x, Value magnitude) {
  return select(is_negative(x), -magnitude, magnitude);
}

Value tan(Value x) { return operation(Op::Sin, {x}) / operation(Op::Cos, {x}); }

Value sinh(Value x) { return tanh(x) * cosh(x); }

Value atan(Value x) {
  return with_sign_of(x, first_quadrant_angle(with_sign_of(x, x), one_like(x)));
}

Value asin(Value x) {
  return with_sign_of(x, first_quadrant_angle(with_sign_of(x, x), other_leg(x)));
}

Value acos(Value x) {
  const Value angle = first_quadrant_angle(other_leg(x), with_sign_of(x, x));
  return select(is_negative(x), -angle + std::numbers::pi, angle);
}

Value asinh(Value x) {
  const Value a = with_sign_of(x, x);
  const Value moderate = log1p(a + a * a / (sqrt(a * a + 1.0) + 1.0));
  return with_sign_of(x,
                      select(less(a, scalar_like(x, kHuge)), moderate, log(a) + std::numbers::ln2));
}

Value acosh(Value x) {
  const Value moderate = log1p(x + -1.0 + sqrt(x + -1.0) * sqrt(x + 1.0));
  return select(less(x, scalar_like(x, kHuge)), moderate, log(x) + std::numbers::ln2);
}

Value atanh(Value x) { return (log1p(x) - log1p(-x)) * 0.5; }

Value cosh(Value x) {
  // exp(|x|) overflows before its half does.
  const Value root = exp(abs(x) * 0.5);
  return root * 0.5 * root + exp(-abs(x)) * 0.5;
}

Value sign(Value x) {
  return select(less(zero_like(x), x), one_like(x),
                select(is_negative(x), scalar_like(x, -1.0), x));
}

Value floored_remainder(Value x, Value divisor) {
  const Value rest = operation(Op::Rem, {x, divisor});
  if (is_unsigned(rest.dtype())) return rest;
  const Value wrong_sign =
      select(is_negative(divisor), less(zero_like(rest), rest), is_negative(rest));
  const Value result = select(wrong_sign, rest + divisor, rest);
  return is_float(rest.dtype())
             ? select(equal(rest, zero_like(rest)), with_sign_of(divisor, zero_like(rest)), result)
             : result;
}

Value has_sign_bit(Value x) {
  if (!is_float(x.dtype())) return is_negative(x);
  x = widen(x);
  return is_negative(bitcast(x, x.dtype() == DType::F32 ? DType::I32 : DType::I64));
}

Value atan2(Value y, Value x) {
  const Value zero = zero_like(x);
  // Two zeros or two infinities have no quotient.
  const Value is_tied = equal(abs(x), abs(y)) & (equal(x, zero) | !is_finite(x));
  const Value angle =
      first_quadrant_angle(select(is_tied, cast(!equal(y, zero), y.dtype()), unsigned_part(y)),
                           select(is_tied, one_like(x), unsigned_part(x)));
  const Value turn = select(has_sign_bit(x), -angle + std::numbers::pi, angle);
  return select(has_sign_bit(y), -turn, turn);
}

Value l2_norm(Value x, const Ints& axes) {
  const Value scale = scale_for_squares(x, axes);
  const Value scaled = x * scale;
  return root_of_sum(reduce(Op::ReduceSum, scaled * scaled, axes)) / scale;
}

Value root_of_sum(Value sum) {
  return select(equal(sum, zero_like(sum)), zero_like(sum), sqrt(sum));
}

Value log_sum_exp(Value x, const Ints& axes) {
  const Value largest = reduce(Op::ReduceMax, x, axes);
  const Value shift = select(is_finite(largest), largest, zero_like(x));
  return log(reduce(Op::ReduceSum, exp(x - shift), axes)) + shift;
}

}  // namespace tenon::frontend
