#include "tenon/sdk/usual_math.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace tenon::sdk {
namespace {

class UsualForms {
 public:
  struct Result {
    loop::Value value;
    loop::Value is_right;
  };

  explicit UsualForms(loop::Builder& builder) : b_(builder) {}

  // The sine of x plus some quarter turns.
  Result sine(loop::Value x, int64_t quarters) {
    // π/2 in parts. The first two have 33 bits, so their products with a count of turns are exact.
    constexpr double kFirst = 0x1.921fb544p0;
    constexpr double kSecond = 0x1.0b4611a6p-34;
    constexpr double kThird = 0x1.3198a2e037073p-69;
    constexpr double kLargest = 0x1p20;
    const bool is_single = x.dtype == DType::F32;
    const loop::Value size = b_.compute(Op::Abs, {x});
    const auto [turns, count] = rounded(size, 2 / std::numbers::pi);
    loop::Value r = add_times(wide(size), wide(turns), -kFirst);
    r = is_single ? add_times(r, wide(turns), -(kSecond + kThird))
                  : add_times(add_times(r, turns, -kSecond), turns, -kThird);
    r = b_.convert(Op::Cast, r, x.dtype);

    const loop::Value square = op(Op::Mul, r, r);
    const int degree = is_single ? 10 : 18;
    const auto alternating = [](int k) { return (k / 2 % 2 == 0 ? 1 : -1) / std::tgamma(k + 1); };
    const loop::Value odd = b_.compute(
        Op::MulAdd, {op(Op::Mul, r, square), series(square, 3, degree - 1, 2, alternating), r});
    const loop::Value even = series(square, 0, degree, 2, alternating);
    const loop::Value quadrant = op(Op::Add, count, quarters);
    const loop::Value y = select(op(Op::Equal, op(Op::And, quadrant, 1), 0), odd, even);
    loop::Value sign = op(Op::ShiftLeft, quadrant, (8 * size_of(x.dtype)) - 2);
    if (quarters == 0) sign = op(Op::Xor, sign, bits(x));
    return {flipped_by(y, sign), op(Op::Less, size, kLargest)};
  }

  // 2^(y log2 |x|) in f64, to 1e-9, which rounding to f32 then hides.
  Result pow(loop::Value x, loop::Value y) {
    constexpr int64_t kRootHalfBits = 0x3f3504f3;
    constexpr double kLargestExponent = 125;
    const loop::Value base = b_.compute(Op::Abs, {x});
    const loop::Value exponent = op(Op::ShiftRight, op(Op::Sub, bits(base), kRootHalfBits), 23);
    const loop::Value m = wide(real(op(Op::Sub, bits(base), op(Op::ShiftLeft, exponent, 23))));
    const loop::Value s = op(Op::Div, op(Op::Sub, m, 1), op(Op::Add, m, 1));
    const loop::Value atanh =
        series(op(Op::Mul, s, s), 1, 13, 2, [](int k) { return 2 * std::numbers::log2e / k; });
    const loop::Value t = op(Op::Mul, wide(y), b_.compute(Op::MulAdd, {s, atanh, wide(exponent)}));

    const loop::Value rough = b_.convert(Op::Cast, t, DType::F32);
    const auto [whole, count] = rounded(rough, 1);
    const loop::Value fraction = series(op(Op::Sub, t, wide(whole)), 0, 8, 1, [](int k) {
      return std::pow(std::numbers::ln2, k) / std::tgamma(k + 1);
    });
    const loop::Value power = real(op(Op::Add, bits(b_.convert(Op::Cast, fraction, DType::F32)),
                                      op(Op::ShiftLeft, count, 23)));

    const auto [nearest, parity] = rounded(y, 1);
    const loop::Value is_whole =
        op(Op::And, op(Op::Equal, nearest, y), op(Op::Less, b_.compute(Op::Abs, {y}), 0x1p22));
    const loop::Value is_normal = op(Op::And, is_finite(base), at_least(base, 0x1p-126));
    const loop::Value is_in_range =
        op(Op::And, is_normal, op(Op::Less, b_.compute(Op::Abs, {rough}), kLargestExponent));
    const loop::Value is_zero = op(Op::And, op(Op::Equal, x, 0), at_least(y, 0x1p-126));
    const loop::Value sign = op(Op::And, bits(x), op(Op::ShiftLeft, parity, 31));
    return {
        flipped_by(select(is_zero, base, power), sign),
        op(Op::And, op(Op::Or, is_in_range, is_zero), op(Op::Or, is_whole, at_least(bits(x), 0)))};
  }

  // In f64, a quotient this small never rounds to a whole number, and its product is exact.
  Result remainder(loop::Value x, loop::Value y) {
    constexpr double kLargestQuotient = 0x1p27;
    const loop::Value size = b_.compute(Op::Abs, {x});
    const loop::Value modulus = b_.compute(Op::Abs, {y});
    const loop::Value quotient = b_.compute(Op::Floor, {op(Op::Div, wide(size), wide(modulus))});
    const loop::Value rest = op(Op::Sub, wide(size), op(Op::Mul, quotient, wide(modulus)));
    const loop::Value is_small = op(Op::Less, size, op(Op::Mul, modulus, kLargestQuotient));
    return {flipped_by(b_.convert(Op::Cast, rest, DType::F32), bits(x)),
            op(Op::And, is_small, is_finite(modulus))};
  }

 private:
  // The whole number nearest x * factor, and an integer whose low bits are that number's.
  std::pair<loop::Value, loop::Value> rounded(loop::Value x, double factor) {
    const double rounder = x.dtype == DType::F32 ? 0x1.8p23 : 0x1.8p52;
    const loop::Value shifted = add_times(b_.literal(x.dtype, rounder), x, factor);
    return {op(Op::Sub, shifted, rounder), bits(shifted)};
  }

  // A polynomial whose coefficients, lowest first, are `term` of each `step`th number.
  loop::Value series(loop::Value x, int first, int last, int step, double (*term)(int)) {
    loop::Value sum = b_.literal(x.dtype, term(last));
    for (int k = last - step; k >= first; k -= step)
      sum = b_.compute(Op::MulAdd, {sum, x, b_.literal(x.dtype, term(k))});
    return sum;
  }

  // -x where the integer `sign` is negative.
  loop::Value flipped_by(loop::Value x, loop::Value sign) {
    const loop::Value top_bit = op(Op::And, sign, b_.literal(sign.dtype, lowest(sign.dtype)));
    return real(op(Op::Xor, bits(x), top_bit));
  }

  loop::Value is_finite(loop::Value size) {
    return op(Op::Less, size, std::numeric_limits<double>::infinity());
  }
  loop::Value at_least(loop::Value x, double least) {
    return op(Op::LessEqual, b_.literal(x.dtype, least), x);
  }
  loop::Value add_times(loop::Value sum, loop::Value x, double factor) {
    return b_.compute(Op::MulAdd, {x, b_.literal(x.dtype, factor), sum});
  }
  loop::Value wide(loop::Value x) { return b_.convert(Op::Cast, x, DType::F64); }
  loop::Value bits(loop::Value x) {
    return b_.convert(Op::Bitcast, x, x.dtype == DType::F32 ? DType::I32 : DType::I64);
  }
  loop::Value real(loop::Value x) {
    return b_.convert(Op::Bitcast, x, x.dtype == DType::I32 ? DType::F32 : DType::F64);
  }
  loop::Value op(Op op, loop::Value a, loop::Value b) { return b_.compute(op, {a, b}); }
  template <typename Number>
  loop::Value op(Op op, loop::Value a, Number b) {
    return b_.compute(op, {a, b_.literal(a.dtype, static_cast<double>(b))});
  }
  loop::Value select(loop::Value condition, loop::Value a, loop::Value b) {
    return b_.compute(Op::Select, {condition, a, b});
  }

  loop::Builder& b_;
};

}  // namespace

bool has_usual_form(Op op, DType dtype) {
  if (dtype != DType::F32 && dtype != DType::F64) return false;
  return op == Op::Sin || op == Op::Cos ||
         (dtype == DType::F32 && (op == Op::Pow || op == Op::Rem));
}

loop::Value usual_form(loop::Builder& builder, Op op, const std::vector<loop::Value>& operands) {
  UsualForms forms(builder);
  const loop::Value x = operands[0];
  const auto [value, is_right] = op == Op::Pow   ? forms.pow(x, operands[1])
                                 : op == Op::Rem ? forms.remainder(x, operands[1])
                                                 : forms.sine(x, op == Op::Cos ? 1 : 0);
  std::vector<loop::Value> all{builder.compute(Op::Not, {is_right}), value};
  all.insert(all.end(), operands.begin(), operands.end());
  return builder.intrinsic(std::string(kRarely).append(name_of(op)), {x.dtype}, all)[0];
}

}  // namespace tenon::sdk
