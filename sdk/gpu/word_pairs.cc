#include "tenon/sdk/gpu/word_pairs.h"

#include "tenon/abi/error.h"

namespace tenon::sdk::gpu {

WordPair PairArithmetic::literal(int64_t value) {
  return {word(value & 0xffffffff), word((value >> 32) & 0xffffffff)};
}

WordPair PairArithmetic::widen(loop::Value x) {
  if (x.dtype == DType::U32) return {x, word(0)};
  if (x.dtype == DType::I32) return {as(x, DType::U32), sign_of(as(x, DType::U32))};
  const WordPair magnitude = truncate(b_.compute(Op::Abs, {x}));
  return select(op(Op::Less, x, real(0)), subtract(literal(0), magnitude), magnitude);
}

// Every step is exact, since neither word has more digits than the float.
WordPair PairArithmetic::truncate(loop::Value x) {
  const loop::Value high = b_.compute(Op::Floor, {op(Op::Mul, x, real(0x1p-32))});
  const loop::Value low = op(Op::Sub, x, op(Op::Mul, high, real(0x1p32)));
  return {as(low, DType::U32), as(high, DType::U32)};
}

loop::Value PairArithmetic::narrow(WordPair x, DType to) {
  if (!is_float(to)) return as(x.low, to);
  if (!is_signed_) return to_float(x);
  const loop::Value is_negative = op(Op::Less, word(0x7fffffff), x.high);
  const loop::Value size = to_float(select(is_negative, subtract(literal(0), x), x));
  return pick(is_negative, b_.compute(Op::Neg, {size}), size);
}

// Shifts until one word is left, of at least 29 digits. The last of them records whether any that
// were dropped was set, so rounding that word is rounding the whole.
loop::Value PairArithmetic::to_float(WordPair x) {
  loop::Value scale = word(127);
  for (const int64_t step : {16, 8, 4, 4}) {
    const loop::Value is_large = op(Op::LessEqual, word(int64_t{1} << (step - 4)), x.high);
    const loop::Value dropped = op(Op::And, x.low, word((int64_t{1} << step) - 1));
    WordPair shifted = shift_right(x, word(step), false);
    shifted.low = op(Op::Or, shifted.low, op(Op::Min, dropped, word(1)));
    x = select(is_large, shifted, x);
    scale = pick(is_large, op(Op::Add, scale, word(step)), scale);
  }
  const loop::Value power = b_.convert(Op::Bitcast, op(Op::ShiftLeft, scale, word(23)), DType::F32);
  return op(Op::Mul, to_float(x.low), power);
}

// SwiftShader rounds a U32 twice if its top bit is set. Each half converts exactly, and their sum
// rounds once.
loop::Value PairArithmetic::to_float(loop::Value x) {
  const auto* made = std::get_if<loop::Compute>(b_.definition_of(x));
  const std::optional<Scalar> by =
      made != nullptr ? b_.literal_of(made->operands.back()) : std::nullopt;
  const bool is_small = by && ((made->op == Op::ShiftRight && std::get<int64_t>(*by) > 0) ||
                               (made->op == Op::And && std::get<int64_t>(*by) <= 0x7fffffff));
  if (is_small) return as(x, DType::F32);
  const loop::Value upper = as(op(Op::ShiftRight, x, word(16)), DType::F32);
  const loop::Value lower = as(op(Op::And, x, word(0xffff)), DType::F32);
  return op(Op::Add, op(Op::Mul, upper, real(0x1p16)), lower);
}

loop::Value PairArithmetic::less(WordPair x, WordPair y, bool is_signed) {
  const DType dtype = is_signed ? DType::I32 : DType::U32;
  const loop::Value by_low = op(Op::Less, x.low, y.low);
  const loop::Value left = as(x.high, dtype);
  const loop::Value by_high = op(Op::Less, left, as(y.high, dtype));
  return pick(op(Op::Equal, x.high, y.high), by_low, by_high);
}

loop::Value PairArithmetic::compare(Op kind, WordPair x, WordPair y) {
  if (kind == Op::Less) return less(x, y, is_signed_);
  if (kind == Op::LessEqual) return b_.compute(Op::Not, {less(y, x, is_signed_)});
  const loop::Value same_low = op(Op::Equal, x.low, y.low);
  return op(Op::And, same_low, op(Op::Equal, x.high, y.high));
}

WordPair PairArithmetic::select(loop::Value condition, WordPair x, WordPair y) {
  return {pick(condition, x.low, y.low), pick(condition, x.high, y.high)};
}

WordPair PairArithmetic::compute(Op kind, WordPair x, WordPair y) {
  switch (kind) {
    case Op::Add: return add(x, y);
    case Op::Sub: return subtract(x, y);
    case Op::Mul: return multiply(x, y);
    case Op::Div:
    case Op::Rem: return divide(kind, x, y);
    case Op::Min: return select(less(x, y, is_signed_), x, y);
    case Op::Max: return select(less(x, y, is_signed_), y, x);
    case Op::Not: return {b_.compute(kind, {x.low}), b_.compute(kind, {x.high})};
    case Op::And:
    case Op::Or:
    case Op::Xor: return {op(kind, x.low, y.low), op(kind, x.high, y.high)};
    case Op::ShiftLeft: return shift_left(x, y.low);
    case Op::ShiftRight: return shift_right(x, y.low, is_signed_);
    default: bug("a legal kernel has no {} on 64-bit integers", name_of(kind));
  }
}

WordPair PairArithmetic::add(WordPair x, WordPair y) {
  const loop::Value low = op(Op::Add, x.low, y.low);
  const loop::Value carry = bit(op(Op::Less, low, x.low));
  return {low, op(Op::Add, op(Op::Add, x.high, y.high), carry)};
}

WordPair PairArithmetic::subtract(WordPair x, WordPair y) {
  const loop::Value borrow = bit(op(Op::Less, x.low, y.low));
  return {op(Op::Sub, x.low, y.low), op(Op::Sub, op(Op::Sub, x.high, y.high), borrow)};
}

// The low words' product carries into the high one, which 16-bit digits find without overflow.
WordPair PairArithmetic::multiply(WordPair x, WordPair y) {
  const auto upper = [&](loop::Value value) { return op(Op::ShiftRight, value, word(16)); };
  const auto lower = [&](loop::Value value) { return op(Op::And, value, word(0xffff)); };
  const auto plus_product = [&](loop::Value sum, loop::Value a, loop::Value b) {
    return op(Op::Add, op(Op::Mul, a, b), sum);
  };
  const WordPair a{lower(x.low), upper(x.low)};
  const WordPair b{lower(y.low), upper(y.low)};
  const loop::Value first = plus_product(upper(op(Op::Mul, a.low, b.low)), a.high, b.low);
  const loop::Value second = plus_product(lower(first), a.low, b.high);
  loop::Value high = plus_product(upper(first), a.high, b.high);
  high = op(Op::Add, high, upper(second));
  high = plus_product(plus_product(high, x.low, y.high), x.high, y.low);
  return {op(Op::Mul, x.low, y.low), high};
}

// Each round takes away a quotient that floats estimate. It is scaled down by more than their
// errors add up to, so it is never too large, and finds 18 more bits. With no loop and no register,
// the result is as uniform among threads as the operands are.
WordPair PairArithmetic::divide(Op kind, WordPair x, WordPair y) {
  constexpr int kRounds = 4;
  const auto roughly = [&](WordPair value) {
    const loop::Value high = op(Op::Mul, as(value.high, DType::F32), real(0x1p32));
    return op(Op::Add, high, as(value.low, DType::F32));
  };
  const loop::Value reciprocal = op(Op::Div, real(1 - 0x1p-19), roughly(y));
  WordPair quotient = literal(0);
  for (int round = 0; round < kRounds; ++round) {
    const WordPair part = truncate(op(Op::Mul, roughly(x), reciprocal));
    quotient = add(quotient, part);
    x = subtract(x, multiply(part, y));
  }
  // What is left is less than twice the divisor.
  const loop::Value is_done = less(x, y, false);
  if (kind == Op::Rem) return select(is_done, x, subtract(x, y));
  return select(is_done, quotient, add(quotient, literal(1)));
}

// In both shifts, the bits that change words move in two steps, since no count may be 32.
WordPair PairArithmetic::shift_left(WordPair x, loop::Value count) {
  const loop::Value within = op(Op::And, count, word(31));
  const loop::Value back = op(Op::Xor, within, word(31));
  const loop::Value crossing = op(Op::ShiftRight, op(Op::ShiftRight, x.low, word(1)), back);
  const WordPair near{op(Op::ShiftLeft, x.low, within),
                      op(Op::Or, op(Op::ShiftLeft, x.high, within), crossing)};
  const WordPair far{word(0), near.low};
  return select(op(Op::Less, count, word(32)), near, far);
}

WordPair PairArithmetic::shift_right(WordPair x, loop::Value count, bool keeps_sign) {
  const DType dtype = keeps_sign ? DType::I32 : DType::U32;
  const loop::Value within = op(Op::And, count, word(31));
  const loop::Value back = op(Op::Xor, within, word(31));
  const loop::Value crossing = op(Op::ShiftLeft, op(Op::ShiftLeft, x.high, word(1)), back);
  const loop::Value high = as(x.high, dtype);
  const WordPair near{op(Op::Or, op(Op::ShiftRight, x.low, within), crossing),
                      as(op(Op::ShiftRight, high, as(within, dtype)), DType::U32)};
  const WordPair far{near.high, keeps_sign ? sign_of(x.high) : word(0)};
  return select(op(Op::Less, count, word(32)), near, far);
}

}  // namespace tenon::sdk::gpu
