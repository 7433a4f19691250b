// The coefficients are minimax fits, lowest power first.
#include "tenon/sdk/math.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace tenon::sdk {
namespace {

using Coefficients = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// ln 2 in two parts, the first short enough that its product with any exponent is exact.
constexpr double kLn2High = 355.0 / 512;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;
constexpr int64_t kMantissaBits = 23;
constexpr int64_t kExponentBias = 127;
// Of 1.5 * 2^23. Adding that number rounds to an integer, and leaves it in the low bits.
constexpr int64_t kRounderBits = 0x4b400000;

class Expander {
 public:
  explicit Expander(loop::Builder& builder) : b_(builder) {}

  // exp(x) = 2^n * exp(r), with n = round(x / ln 2).
  loop::Value exp(loop::Value x) {
    // At the lower limit both scales are exactly zero, which is far cheaper than an underflow.
    x = clamp(x, -176, 89);
    const loop::Value exponent = op(Op::Sub, rounded_log2(x, 0), integer(kRounderBits));
    // Not a difference of floats, which a compiler that reassociates would cancel.
    const loop::Value n = b_.convert(Op::Cast, exponent, DType::F32);
    const loop::Value r = mul_add(n, real(-kLn2Low), mul_add(n, real(-kLn2High), x));
    const loop::Value series =
        horner(r, {1, 1, 0.500000008, 0.166665157, 0.0416662624, 0.00836918334, 0.00139464959});
    return scaled(series, exponent);
  }

  // As 2^(n - 1) * 2 exp(r), where one power of two suffices. An epilogue waits for this chain of
  // operations rather than for their number, so the series is summed in pairs.
  loop::Value exp_without_subnormals(loop::Value x) {
    x = clamp(x, -87.5, 89);
    const loop::Value field = rounded_log2(x, kExponentBias - 1);
    const loop::Value exponent = op(Op::Sub, field, integer(kRounderBits + kExponentBias - 1));
    const loop::Value r =
        mul_add(b_.convert(Op::Cast, exponent, DType::F32), real(-std::numbers::ln2), x);
    const loop::Value square = op(Op::Mul, r, r);
    const loop::Value upper = mul_add(horner(r, {0.0837958771, 0.0165806263}), square,
                                      horner(r, {0.999982989, 0.333352725}));
    const loop::Value series = mul_add(upper, square, horner(r, {2, 1.99999941}));
    return op(Op::Mul, series, from_bits(op(Op::ShiftLeft, field, integer(kMantissaBits))));
  }

  // log(x) = n * ln 2 + 2 * atanh((m - 1) / (m + 1)), with x = 2^n * m and m near 1.
  loop::Value log(loop::Value x) {
    constexpr int64_t kRootHalfBits = 0x3f3504f3;
    const loop::Value subnormal = op(Op::Less, x, real(std::numeric_limits<float>::min()));
    const loop::Value normal = bits(select(subnormal, op(Op::Mul, x, real(0x1p23)), x));
    const loop::Value exponent =
        op(Op::ShiftRight, op(Op::Sub, normal, integer(kRootHalfBits)), integer(kMantissaBits));
    const loop::Value m =
        from_bits(op(Op::Sub, normal, op(Op::ShiftLeft, exponent, integer(kMantissaBits))));
    const loop::Value bias = select(subnormal, real(23), real(0));
    const loop::Value n = op(Op::Sub, b_.convert(Op::Cast, exponent, DType::F32), bias);
    const loop::Value above = op(Op::Sub, m, real(1));
    const loop::Value s = op(Op::Div, above, op(Op::Add, m, real(1)));
    const loop::Value series =
        op(Op::Mul, s, horner(op(Op::Mul, s, s), {2, 2. / 3, 2. / 5, 2. / 7, 2. / 9}));
    loop::Value result = mul_add(n, real(kLn2High), mul_add(n, real(kLn2Low), series));
    result = select(op(Op::Less, x, real(kInfinity)), result, x);
    result = select(op(Op::Equal, x, real(0)), real(-kInfinity), result);
    return select(op(Op::Less, x, real(0)), real(kNaN), result);
  }

  loop::Value tanh(loop::Value x) {
    return saturating_ratio(x, 10.4, {1, 0.134004697, 0.0035187481, 2.09938989e-05, 1.38977203e-08},
                            {1, 0.467337906, 0.0259649102, 0.000332365453, 7.99656448e-07});
  }

  loop::Value erf(loop::Value x) {
    return saturating_ratio(
        x, 4.5,
        {1.12837911, 0.189667314, 0.0526681505, 0.0037383677, 0.000285062764, 2.06647087e-06},
        {1, 0.501421034, 0.11381916, 0.0149143199, 0.00115738157, 3.82700237e-05});
  }

  // The sine of x plus some quarter turns.
  loop::Value sine(loop::Value x, int64_t quarters) {
    const loop::Value size = b_.compute(Op::Abs, {x});
    const loop::Value is_small = op(Op::Less, size, real(std::numbers::pi / 4));
    const auto [turned, rest] = quarter_turns(size);
    const loop::Value r = select(is_small, size, rest);
    const loop::Value quadrant = op(Op::Add, select(is_small, word(0), turned), word(quarters));
    const loop::Value square = op(Op::Mul, r, r);
    const loop::Value odd =
        op(Op::Mul, r, horner(square, {1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880}));
    const loop::Value even =
        horner(square, {1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800});
    loop::Value result = select(op(Op::Equal, op(Op::And, quadrant, word(1)), word(0)), odd, even);
    result =
        flip_sign(result, b_.convert(Op::Cast, op(Op::ShiftLeft, quadrant, word(30)), DType::I32));
    if (quarters == 0) result = flip_sign(result, bits(x));
    return select(op(Op::Less, size, real(kInfinity)), result, real(kNaN));
  }

  loop::Value pow(loop::Value x, loop::Value y) {
    constexpr int64_t kExactBits = 5;
    const loop::Value base = b_.compute(Op::Abs, {x});
    const loop::Value size = b_.compute(Op::Abs, {y});
    const loop::Value one = real(1);
    const auto is_whole = [&](loop::Value v) {
      return op(Op::Equal, b_.compute(Op::Floor, {v}), v);
    };

    // Small whole powers are products, so that those which can be exact are.
    const loop::Value count = b_.convert(Op::Cast, size, DType::U32);
    loop::Value product = one;
    loop::Value square = base;
    for (int64_t bit = 0; bit < kExactBits; ++bit, square = op(Op::Mul, square, square)) {
      const loop::Value skips = op(Op::Equal, op(Op::And, count, word(int64_t{1} << bit)), word(0));
      product = select(skips, product, op(Op::Mul, product, square));
    }
    loop::Value is_small = op(Op::And, is_whole(y), op(Op::Less, count, word(1 << kExactBits)));
    is_small = op(Op::And, is_small, op(Op::Less, product, real(kInfinity)));
    product = select(op(Op::Less, y, real(0)), op(Op::Div, one, product), product);
    loop::Value result = select(is_small, product, exp(op(Op::Mul, y, log(base))));
    result = select(op(Op::Equal, y, real(0.5)), b_.compute(Op::Sqrt, {base}), result);
    result = exact_for_powers_of_two(base, y, result);

    result = select(op(Op::And, op(Op::Equal, base, one), op(Op::Equal, y, y)), one, result);
    const loop::Value is_odd = op(Op::Equal, op(Op::And, count, word(1)), word(1));
    const loop::Value keeps_sign =
        op(Op::And, op(Op::And, is_whole(y), is_odd), op(Op::Less, size, real(0x1p24)));
    result = select(keeps_sign, flip_sign(result, bits(x)), result);
    const loop::Value is_negative =
        op(Op::And, op(Op::Less, x, real(0)), op(Op::Less, base, real(kInfinity)));
    result = select(is_whole(y), result, select(is_negative, real(kNaN), result));
    return select(op(Op::Equal, x, one), one, result);
  }

  // Long division of the significands, a byte at a time.
  loop::Value remainder(loop::Value x, loop::Value y) {
    constexpr int64_t kMostSteps = 32;
    const loop::Value size = b_.compute(Op::Abs, {x});
    const loop::Value modulus = b_.compute(Op::Abs, {y});
    const Parts dividend = parts(size);
    const Parts divisor = parts(modulus);
    const loop::Value distance =
        op(Op::Max, op(Op::Sub, dividend.exponent, divisor.exponent), integer(0));
    const auto shift_in = [&](loop::Value rest, loop::Value count) {
      return op(Op::Rem, op(Op::ShiftLeft, rest, count), divisor.significand);
    };
    const loop::BufferId rest = b_.allocate(loop::Scope::Register, DType::U32, 1);
    const loop::Value odd_bits =
        b_.convert(Op::Cast, op(Op::And, distance, integer(7)), DType::U32);
    b_.store(rest, 0, shift_in(dividend.significand, odd_bits));
    const loop::Value bytes =
        b_.convert(Op::Cast, op(Op::ShiftRight, distance, integer(3)), DType::I64);
    b_.serial("byte", b_.bind("bytes", bytes, {0, kMostSteps}),
              [&](const Dim&) { b_.store(rest, 0, shift_in(b_.load(rest, 0), word(8))); });
    const loop::Value exact =
        scaled(b_.convert(Op::Cast, b_.load(rest, 0), DType::F32), divisor.exponent);
    const loop::Value result = select(op(Op::Less, size, modulus), x, flip_sign(exact, bits(x)));
    const loop::Value is_defined =
        op(Op::And, op(Op::Less, size, real(kInfinity)), op(Op::Less, real(0), modulus));
    return select(is_defined, result, real(kNaN));
  }

 private:
  // kRounderBits + round(x / ln 2) + offset.
  loop::Value rounded_log2(loop::Value x, int64_t offset) {
    return bits(
        mul_add(x, real(std::numbers::log2e), real(0x1.8p23 + static_cast<double>(offset))));
  }

  // base^y if that and the base are both powers of two, and else `otherwise`.
  loop::Value exact_for_powers_of_two(loop::Value base, loop::Value y, loop::Value otherwise) {
    constexpr double kLargestExponent = 150;
    const auto [significand, exponent] = parts(base);
    const loop::Value log2 = op(Op::Add, exponent, integer(kMantissaBits));
    const loop::Value wanted = op(Op::Mul, b_.convert(Op::Cast, log2, DType::F32), y);
    const loop::Value whole =
        b_.compute(Op::Floor, {clamp(wanted, -kLargestExponent, kLargestExponent)});
    const loop::Value is_power = op(Op::And, op(Op::Equal, significand, word(1 << kMantissaBits)),
                                    op(Op::Less, base, real(kInfinity)));
    return select(op(Op::And, is_power, op(Op::Equal, whole, wanted)),
                  scaled(real(1), b_.convert(Op::Cast, whole, DType::I32)), otherwise);
  }

  // Of a number that is not negative, which is the u32 significand times 2 to the i32 exponent.
  struct Parts {
    loop::Value significand;
    loop::Value exponent;
  };

  Parts parts(loop::Value x) {
    const loop::Value field =
        op(Op::ShiftRight, op(Op::And, bits(x), integer(0x7fffffff)), integer(kMantissaBits));
    const loop::Value biased = op(Op::Max, field, integer(1));
    const loop::Value above =
        op(Op::ShiftLeft, op(Op::Sub, biased, integer(1)), integer(kMantissaBits));
    return {b_.convert(Op::Cast, op(Op::Sub, bits(x), above), DType::U32),
            op(Op::Sub, biased, integer(kExponentBias + kMantissaBits))};
  }

  // For x of at least 1/2, the nearest number of quarter turns and the angle that is left. Only
  // the bits of 1 / 2π that reach the fraction of x / 2π take part (Payne and Hanek).
  std::pair<loop::Value, loop::Value> quarter_turns(loop::Value x) {
    constexpr std::array<int64_t, 8> kInverseTurn{0,          0x28be60db, 0x9391054a, 0x7f09d5f4,
                                                  0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea};
    constexpr size_t kWords = 3;
    const auto [significand, exponent] = parts(x);
    const loop::Value first_bit =
        b_.convert(Op::Cast, op(Op::Add, exponent, integer(32)), DType::U32);
    const loop::Value shift = op(Op::And, first_bit, word(31));
    const auto table = [&](size_t offset) {
      loop::Value entry = word(kInverseTurn[offset]);
      for (size_t i = 1; i + kWords < kInverseTurn.size(); ++i) {
        const loop::Value reached =
            op(Op::LessEqual, word(static_cast<int64_t>(32 * i)), first_bit);
        entry = select(reached, word(kInverseTurn[offset + i]), entry);
      }
      return entry;
    };
    std::array<loop::Value, kWords> window;
    for (size_t i = 0; i < kWords; ++i) {
      const loop::Value next = op(Op::ShiftRight, table(i + 1), op(Op::Sub, word(32), shift));
      window[i] = op(Op::Or, op(Op::ShiftLeft, table(i), shift), next);
    }

    const loop::Value middle = op(Op::Mul, significand, window[1]);
    const loop::Value low = op(Op::Add, middle, high_product(significand, window[2]));
    const loop::Value carry = b_.convert(Op::Cast, op(Op::Less, low, middle), DType::U32);
    loop::Value high =
        op(Op::Add, mul_add(significand, window[0], high_product(significand, window[1])), carry);
    // The low word is to be read as signed, so that an angle just below zero keeps its digits.
    high = op(Op::Add, high, op(Op::ShiftRight, low, word(31)));
    const loop::Value quadrant = op(Op::ShiftRight, op(Op::Add, high, word(1 << 29)), word(30));
    high = op(Op::Sub, high, op(Op::ShiftLeft, quadrant, word(30)));
    const auto signed_real = [&](loop::Value v) {
      return b_.convert(Op::Cast, b_.convert(Op::Cast, v, DType::I32), DType::F32);
    };
    const loop::Value fraction = mul_add(signed_real(low), real(0x1p-32), signed_real(high));
    return {quadrant, op(Op::Mul, fraction, real(std::numbers::pi * 0x1p-31))};
  }

  // The upper half of the product of two u32.
  loop::Value high_product(loop::Value a, loop::Value b) {
    const auto upper = [&](loop::Value v) { return op(Op::ShiftRight, v, word(16)); };
    const auto lower = [&](loop::Value v) { return op(Op::And, v, word(0xffff)); };
    const loop::Value first = mul_add(lower(a), upper(b), upper(op(Op::Mul, lower(a), lower(b))));
    const loop::Value second = mul_add(upper(a), lower(b), lower(first));
    return mul_add(upper(a), upper(b), op(Op::Add, upper(first), upper(second)));
  }

  // -x where the i32 `sign` is negative.
  loop::Value flip_sign(loop::Value x, loop::Value sign) {
    return from_bits(op(Op::Xor, bits(x), op(Op::And, sign, integer(0x80000000))));
  }

  // x * 2^exponent, in two steps, since that power may itself be subnormal or infinite.
  loop::Value scaled(loop::Value x, loop::Value exponent) {
    const loop::Value half = op(Op::ShiftRight, exponent, integer(1));
    const loop::Value partial = op(Op::Mul, x, power_of_two(half));
    return op(Op::Mul, partial, power_of_two(op(Op::Sub, exponent, half)));
  }

  // x * P(x²) / Q(x²). The fits pass 1 before `limit`, so large arguments give exactly ±1.
  loop::Value saturating_ratio(loop::Value x, double limit, const Coefficients& p,
                               const Coefficients& q) {
    x = clamp(x, -limit, limit);
    const loop::Value square = op(Op::Mul, x, x);
    const loop::Value numerator = op(Op::Mul, x, horner(square, p));
    return clamp(op(Op::Div, numerator, horner(square, q)), -1, 1);
  }

  loop::Value horner(loop::Value x, const Coefficients& coefficients) {
    loop::Value sum = real(coefficients.back());
    for (size_t i = coefficients.size() - 1; i-- > 0;) sum = mul_add(sum, x, real(coefficients[i]));
    return sum;
  }

  loop::Value power_of_two(loop::Value exponent) {
    const loop::Value biased = op(Op::Add, exponent, integer(kExponentBias));
    return from_bits(op(Op::ShiftLeft, biased, integer(kMantissaBits)));
  }

  loop::Value clamp(loop::Value x, double low, double high) {
    const loop::Value raised = op(Op::Max, x, real(low));
    return op(Op::Min, raised, real(high));
  }

  loop::Value real(double value) { return b_.literal(DType::F32, value); }
  loop::Value integer(int64_t value) { return b_.literal(DType::I32, value); }
  loop::Value word(int64_t value) { return b_.literal(DType::U32, value); }
  loop::Value bits(loop::Value x) { return b_.convert(Op::Bitcast, x, DType::I32); }
  loop::Value from_bits(loop::Value x) { return b_.convert(Op::Bitcast, x, DType::F32); }
  loop::Value op(Op op, loop::Value a, loop::Value b) { return b_.compute(op, {a, b}); }
  loop::Value mul_add(loop::Value a, loop::Value b, loop::Value c) {
    return b_.compute(Op::MulAdd, {a, b, c});
  }
  loop::Value select(loop::Value condition, loop::Value a, loop::Value b) {
    return b_.compute(Op::Select, {condition, a, b});
  }

  loop::Builder& b_;
};

// These take no f64 apart, since a device that has f64 may lack 64-bit integers.
class WideExpander {
 public:
  explicit WideExpander(loop::Builder& builder) : b_(builder) {}

  loop::Value exp(loop::Value x) {
    constexpr int kDegree = 13;
    x = op(Op::Min, op(Op::Max, x, real(-746)), real(710));
    const loop::Value n = b_.compute(Op::Floor, {mul_add(x, real(std::numbers::log2e), real(0.5))});
    const loop::Value r = mul_add(n, real(-kLow), mul_add(n, real(-kHigh), x));
    loop::Value series = real(1);
    for (int k = kDegree; k > 0; --k)
      series = mul_add(series, op(Op::Mul, r, real(1. / k)), real(1));
    // 2^n = 2^(n % 16) * (2^(n / 16))^8 * the same again, each of which is in range.
    const loop::Value exponent = b_.convert(Op::Cast, n, DType::I32);
    loop::Value half = power_of_two(op(Op::ShiftRight, exponent, integer(4)));
    for (int i = 0; i < 3; ++i) half = op(Op::Mul, half, half);
    series = op(Op::Mul, series, power_of_two(op(Op::And, exponent, integer(15))));
    return op(Op::Mul, op(Op::Mul, series, half), half);
  }

  // As for f32, with the exponent found a bit at a time.
  loop::Value log(loop::Value x) {
    constexpr int kLastPower = 21;
    loop::Value m = x;
    loop::Value n = real(0);
    const auto move_if = [&](loop::Value condition, int bits) {
      m = op(Op::Mul, m, select(condition, real(std::ldexp(1., bits)), real(1)));
      n = op(Op::Sub, n, select(condition, real(bits), real(0)));
    };
    for (const int bits : {512, 512, 256, 128, 64, 32, 16, 8, 4, 2, 1}) {
      move_if(op(Op::Less, m, real(std::ldexp(std::numbers::sqrt2, -bits))), bits);
      move_if(op(Op::Less, real(std::ldexp(std::numbers::sqrt2, bits - 1)), m), -bits);
    }
    const loop::Value s = op(Op::Div, op(Op::Sub, m, real(1)), op(Op::Add, m, real(1)));
    const loop::Value square = op(Op::Mul, s, s);
    loop::Value series = real(0);
    for (int k = kLastPower; k > 0; k -= 2) series = mul_add(series, square, real(2. / k));
    loop::Value result = mul_add(n, real(kHigh), mul_add(n, real(kLow), op(Op::Mul, s, series)));
    result = select(op(Op::Less, x, real(kInfinity)), result, x);
    result = select(op(Op::Equal, x, real(0)), real(-kInfinity), result);
    return select(op(Op::Less, x, real(0)), real(kNaN), result);
  }

 private:
  // The two parts of ln 2.
  static constexpr double kHigh = 0x1.62e42feep-1;
  static constexpr double kLow = 0x1.a39ef35793c76p-33;

  loop::Value power_of_two(loop::Value exponent) {
    const loop::Value biased = op(Op::Add, exponent, integer(kExponentBias));
    const loop::Value bits = op(Op::ShiftLeft, biased, integer(kMantissaBits));
    return b_.convert(Op::Cast, b_.convert(Op::Bitcast, bits, DType::F32), DType::F64);
  }

  loop::Value real(double value) { return b_.literal(DType::F64, value); }
  loop::Value integer(int64_t value) { return b_.literal(DType::I32, value); }
  loop::Value op(Op op, loop::Value a, loop::Value b) { return b_.compute(op, {a, b}); }
  loop::Value mul_add(loop::Value a, loop::Value b, loop::Value c) {
    return b_.compute(Op::MulAdd, {a, b, c});
  }
  loop::Value select(loop::Value condition, loop::Value a, loop::Value b) {
    return b_.compute(Op::Select, {condition, a, b});
  }

  loop::Builder& b_;
};

}  // namespace

bool has_polynomial(Op op, DType dtype) {
  return dtype == DType::F32 && (op == Op::Exp || op == Op::Log || op == Op::Tanh || op == Op::Erf);
}

bool can_spell_out(Op op, DType dtype) {
  if (dtype == DType::F64) return op == Op::Exp || op == Op::Log;
  return has_polynomial(op, dtype) || (dtype == DType::F32 && (op == Op::Sin || op == Op::Cos ||
                                                               op == Op::Pow || op == Op::Rem));
}

loop::Value exp_without_subnormals(loop::Builder& builder, loop::Value x) {
  return Expander(builder).exp_without_subnormals(x);
}

loop::Value spell_out(loop::Builder& builder, Op op, const std::vector<loop::Value>& operands) {
  Expander expander(builder);
  const loop::Value x = operands[0];
  if (x.dtype == DType::F64)
    return op == Op::Exp ? WideExpander(builder).exp(x) : WideExpander(builder).log(x);
  switch (op) {
    case Op::Sin: return expander.sine(x, 0);
    case Op::Cos: return expander.sine(x, 1);
    case Op::Pow: return expander.pow(x, operands[1]);
    case Op::Rem: return expander.remainder(x, operands[1]);
    case Op::Exp: return expander.exp(x);
    case Op::Log: return expander.log(x);
    case Op::Tanh: return expander.tanh(x);
    default: return expander.erf(x);
  }
}

}  // namespace tenon::sdk
