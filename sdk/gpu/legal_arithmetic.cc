#include "tenon/sdk/gpu/legal_arithmetic.h"

#include <cmath>

namespace tenon::sdk::gpu {
namespace {

using Values = std::vector<loop::Value>;

int64_t bits_of(DType dtype) { return 8 * size_of(dtype); }

class Arithmetic {
 public:
  // `dtype` is that of the operands before they were widened.
  Arithmetic(loop::Builder& builder, DType dtype) : b_(builder), dtype_(dtype) {}

  loop::Value on_bools(Op kind, const Values& x) {
    switch (kind) {
      case Op::Min: return b_.compute(Op::And, x);
      case Op::Max: return b_.compute(Op::Or, x);
      case Op::Equal: return select(x[0], x[1], negation(x[1]));
      case Op::Xor: return select(x[0], negation(x[1]), x[1]);
      default: return b_.compute(kind, x);
    }
  }

  loop::Value on_floats(Op kind, const Values& x) {
    if (kind == Op::Tanh || kind == Op::Erf) return saturating(kind, x[0]);
    if (kind == Op::Pow) return power(x[0], x[1]);
    if (kind != Op::Min && kind != Op::Max) return b_.compute(kind, x);
    const auto [first, second] = is_number(x[1]) ? std::pair(x[1], x[0]) : std::pair(x[0], x[1]);
    // A comparison with NaN is false, which picks the second.
    loop::Value wins = kind == Op::Min ? op(Op::Less, first, second) : op(Op::Less, second, first);
    if (!is_number(first)) wins = op(Op::Or, wins, negation(op(Op::Equal, first, first)));
    return select(wins, first, second);
  }

  loop::Value on_integers(Op kind, const Values& x) {
    switch (kind) {
      case Op::Neg: return wrap(op(Op::Sub, like(raw(x[0]), 0), raw(x[0])), dtype_);
      case Op::Abs: return wrap(magnitude(x[0]), dtype_);
      case Op::Not: return wrap(b_.compute(kind, x), dtype_);
      case Op::Add:
      case Op::Sub:
      case Op::Mul: return wrap(op(kind, raw(x[0]), raw(x[1])), dtype_);
      case Op::MulAdd:
        return wrap(op(Op::Add, op(Op::Mul, raw(x[0]), raw(x[1])), raw(x[2])), dtype_);
      case Op::Div:
      case Op::Rem: return divide(kind, x[0], x[1]);
      case Op::ShiftLeft:
      case Op::ShiftRight: return shift(kind, x[0], x[1]);
      default: return b_.compute(kind, x);
    }
  }

  loop::Value cast(loop::Value x, DType to) {
    const DType held = widened(to);
    if (to == dtype_) return x;
    if (to == DType::Bool) return negation(op(Op::Equal, x, like(x, 0)));
    if (dtype_ == DType::Bool) return select(x, b_.literal(held, 1.0), b_.literal(held, 0.0));
    if (is_float(to)) return as(x, to);
    if (!is_float(dtype_)) return wrap(x, to);

    const loop::Value least = b_.literal(held, lowest(to));
    const loop::Value greatest = b_.literal(held, highest(to));
    const double range = std::ldexp(1.0, static_cast<int>(bits_of(to)));
    const loop::Value low = b_.literal(dtype_, is_signed(to) ? -range / 2 : 0.0);
    const loop::Value high = b_.literal(dtype_, is_signed(to) ? range / 2 : range);
    const loop::Value fits = op(Op::And, op(Op::Less, low, x), op(Op::Less, x, high));
    const loop::Value truncated = as(select(fits, x, like(x, 0)), held);
    const loop::Value raised = select(op(Op::LessEqual, x, low), least, truncated);
    return select(op(Op::LessEqual, high, x), greatest, raised);
  }

  loop::Value bitcast(loop::Value x, DType to) {
    if (to == dtype_) return x;
    if (is_float(to)) return b_.convert(Op::Bitcast, raw(x), to);
    return wrap(is_float(dtype_) ? b_.convert(Op::Bitcast, x, unsigned_twin(to)) : x, to);
  }

 private:
  // A library may stop some units in the last place short of ±1, or pass it. GELU multiplies that
  // difference by its argument.
  loop::Value saturating(Op kind, loop::Value x) {
    // From these on, the true value rounds to 1.
    const auto [single, twice] = kind == Op::Tanh ? std::pair(9.02, 19.07) : std::pair(3.92, 5.93);
    const loop::Value limit = b_.literal(dtype_, dtype_ == DType::F32 ? single : twice);
    const loop::Value y = b_.compute(kind, {x});
    const loop::Value is_one = op(Op::Or, op(Op::LessEqual, limit, b_.compute(Op::Abs, {x})),
                                  op(Op::Less, like(x, 1), b_.compute(Op::Abs, {y})));
    return select(is_one, select(op(Op::Less, x, like(x, 0)), like(x, -1), like(x, 1)), y);
  }

  // A library's 10² may be 99.99999. Whole powers of whole numbers are products, where the type
  // holds those exactly.
  loop::Value power(loop::Value x, loop::Value y) {
    const bool is_single = dtype_ == DType::F32;
    const int64_t count_bits = is_single ? 5 : 6;
    const loop::Value fits = op(Op::And, op(Op::LessEqual, like(y, 0), y),
                                op(Op::Less, y, like(y, int64_t{1} << count_bits)));
    const loop::Value count = as(select(fits, y, like(y, 0)), DType::U32);
    loop::Value product = like(x, 1);
    loop::Value square = x;
    for (int64_t bit = 0; bit < count_bits; ++bit, square = op(Op::Mul, square, square)) {
      const loop::Value digit = op(Op::And, count, like(count, int64_t{1} << bit));
      product = select(op(Op::Equal, digit, like(count, 0)), product, op(Op::Mul, product, square));
    }
    const loop::Value are_whole = op(Op::And, op(Op::Equal, b_.compute(Op::Floor, {x}), x),
                                     op(Op::Equal, as(count, dtype_), y));
    const loop::Value is_exact = op(Op::LessEqual, b_.compute(Op::Abs, {product}),
                                    b_.literal(dtype_, is_single ? 0x1p24 : 0x1p53));
    return select(op(Op::And, are_whole, is_exact), product, op(Op::Pow, x, y));
  }

  loop::Value divide(Op kind, loop::Value a, loop::Value b) {
    const loop::Value by_zero = op(Op::Equal, b, like(b, 0));
    const loop::Value size = magnitude(b);
    const loop::Value divisor = op(Op::Max, size, like(size, 1));
    loop::Value result = op(kind, magnitude(a), divisor);
    if (is_signed(dtype_)) {
      result = negated_like(kind == Op::Div ? op(Op::Xor, a, b) : a, result);
    }
    result = wrap(result, dtype_);
    return select(by_zero, kind == Op::Div ? like(a, 0) : a, result);
  }

  loop::Value shift(Op kind, loop::Value x, loop::Value count) {
    const int64_t last = bits_of(dtype_) - 1;
    const std::optional<Scalar> known = b_.literal_of(count);
    const bool in_range = known && static_cast<uint64_t>(std::get<int64_t>(*known)) <= last;
    const loop::Value given = raw(count);
    const loop::Value limit = like(given, last);
    const loop::Value clamped = in_range ? given : op(Op::Min, given, limit);
    if (kind == Op::ShiftRight && is_signed(dtype_)) return op(kind, x, as(clamped, x.dtype));
    const loop::Value shifted = wrap(op(kind, raw(x), clamped), dtype_);
    return in_range ? shifted : select(op(Op::LessEqual, given, limit), shifted, like(x, 0));
  }

  // Unsigned, so that the least signed integer has one.
  loop::Value magnitude(loop::Value x) { return is_signed(dtype_) ? negated_like(x, raw(x)) : x; }

  loop::Value negated_like(loop::Value sign, loop::Value x) {
    const loop::Value negative = op(Op::Less, sign, like(sign, 0));
    return select(negative, op(Op::Sub, like(x, 0), x), x);
  }

  // The low bits of any integer, as a widened value of `to`.
  loop::Value wrap(loop::Value x, DType to) {
    const DType held = widened(to);
    if (held == to) return as(x, to);
    const loop::Value spare = b_.literal(DType::U32, 32 - bits_of(to));
    const loop::Value raised = as(op(Op::ShiftLeft, as(x, DType::U32), spare), held);
    return op(Op::ShiftRight, raised, as(spare, held));
  }

  bool is_number(loop::Value x) const {
    const std::optional<Scalar> known = b_.literal_of(x);
    return known && !std::isnan(std::get<double>(*known));
  }

  loop::Value as(loop::Value x, DType to) {
    const std::optional<Scalar> known = b_.literal_of(x);
    const bool folds = known && is_integer(x.dtype) && is_integer(to);
    return folds ? b_.literal(to, *known) : b_.convert(Op::Cast, x, to);
  }
  loop::Value raw(loop::Value x) { return as(x, unsigned_twin(x.dtype)); }
  loop::Value like(loop::Value x, int64_t value) { return b_.literal(x.dtype, value); }
  loop::Value negation(loop::Value x) { return b_.compute(Op::Not, {x}); }
  loop::Value op(Op kind, loop::Value a, loop::Value b) { return b_.compute(kind, {a, b}); }
  loop::Value select(loop::Value condition, loop::Value a, loop::Value b) {
    return b_.compute(Op::Select, {condition, a, b});
  }

  loop::Builder& b_;
  DType dtype_;
};

loop::Value convert_float16(loop::Builder& b, loop::Value x, DType to) {
  if (to == DType::F32) {
    const loop::Value half = b.convert(Op::Bitcast, b.convert(Op::Cast, x, DType::U16), DType::F16);
    return b.convert(Op::Cast, half, to);
  }
  const loop::Value bits = b.convert(Op::Bitcast, b.convert(Op::Cast, x, to), DType::U16);
  return b.convert(Op::Cast, bits, DType::U32);
}

}  // namespace

DType widened(DType dtype) {
  if (dtype == DType::Bool || size_of(dtype) >= 4) return dtype;
  return is_signed(dtype) ? DType::I32 : DType::U32;
}

DType memory_dtype(DType dtype) {
  if (dtype == DType::Bool) return DType::U8;
  return is_short_float(dtype) ? DType::U16 : dtype;
}

DType unsigned_twin(DType dtype) { return size_of(dtype) == 8 ? DType::U64 : DType::U32; }

loop::Value compute_legally(loop::Builder& builder, Op op, const Values& operands, DType operand,
                            DType result) {
  if (op == Op::Cast && (operand == DType::F16 || result == DType::F16)) {
    return convert_float16(builder, operands[0], result);
  }
  if (is_short_float(operand)) operand = DType::U16;
  if (is_short_float(result)) result = DType::U16;
  Arithmetic arithmetic(builder, operand);
  if (op == Op::Cast) return arithmetic.cast(operands[0], result);
  if (op == Op::Bitcast) return arithmetic.bitcast(operands[0], result);
  if (operand == DType::Bool) return arithmetic.on_bools(op, operands);
  return is_float(operand) ? arithmetic.on_floats(op, operands)
                           : arithmetic.on_integers(op, operands);
}

}  // namespace tenon::sdk::gpu
