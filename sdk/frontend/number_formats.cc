#include "tenon/sdk/frontend/number_formats.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tenon/ir/composite.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

using FormatKind = NumberFormat::Kind;

constexpr auto kNumberFormats = std::to_array<NumberFormat>({
    {"uint2", FormatKind::Unsigned, 2},
    {"int2", FormatKind::Signed, 2},
    {"uint4", FormatKind::Unsigned, 4},
    {"int4", FormatKind::Signed, 4},
    {"float4_e2m1fn", FormatKind::Finite, 4, 1, 1},
    {"float8_e4m3fn", FormatKind::NanIsGreatest, 8, 3, 7},
    {"float8_e4m3fnuz", FormatKind::NanIsMinusZero, 8, 3, 8},
    {"float8_e5m2", FormatKind::Ieee, 8, 2, 15},
    {"float8_e5m2fnuz", FormatKind::NanIsMinusZero, 8, 2, 16},
    {"float8_e8m0fnu", FormatKind::PowerOfTwo, 8, 0, 127},
});
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
constexpr double kEndless = std::numeric_limits<double>::infinity();
constexpr int64_t kSingleMantissaBits = 23;
constexpr int64_t kSingleBias = 127;

// Of F32 or F64, as a signed integer.
Value float_bits(Value x) { return bitcast(x, x.dtype() == DType::F64 ? DType::I64 : DType::I32); }

Value round_to_float(const NumberFormat& format, Value x, bool saturates) {
  // A power of two above every such format's range.
  constexpr double kPastAll = 0x1p20;
  const Value size = abs(x);
  const Value exponent_mask = float_bits(scalar_like(x, kEndless));
  const Value leading_bit = bitcast(float_bits(size) & exponent_mask, x.dtype());
  const Value greatest = scalar_like(x, format.range().second);
  const Value step =
      clamp(leading_bit, scalar_like(x, std::exp2(1 - format.bias)), scalar_like(x, kPastAll)) *
      std::exp2(-format.mantissa_bits);
  Value rounded = operation(Op::Round, {size / step}) * step;
  const Value beyond =
      saturates || format.kind == FormatKind::Finite
          ? greatest
          : scalar_like(x, format.kind == FormatKind::Ieee ? kEndless : kNotANumber);
  rounded = select(less(greatest, rounded), beyond, rounded);
  Value is_flipped = is_negative(float_bits(x));
  if (format.kind == FormatKind::NanIsMinusZero)
    is_flipped = is_flipped & less(zero_like(x), rounded);
  rounded = select(is_flipped, -rounded, rounded);
  // Such a format has no NaN, and ONNX's reference gives this zero for it.
  if (format.kind == FormatKind::Finite) rounded = select(is_nan(x), scalar_like(x, -0.0), rounded);
  return cast(rounded, DType::F32);
}

// The code of a power of two is its exponent in F32, where the least has the exponent 0 too.
Value round_to_power(const NumberFormat& format, Value x, Rounding rounding) {
  constexpr int64_t kOne = int64_t{1} << kSingleMantissaBits;
  constexpr int64_t kNanCode = 255;
  const Value bits = float_bits(abs(cast(x, DType::F32)));
  const auto number = [&](int64_t value) { return scalar_like(bits, value); };
  const int64_t push = rounding.direction == Rounding::Direction::Up     ? kOne - 1
                       : rounding.direction == Rounding::Direction::Down ? 0
                                                                         : kOne / 2;
  const Value finite = minimum(bits, number(kNanCode * kOne));
  const Value is_least = less_equal(bits, number(kOne / 2));
  Value code = select(is_least, number(0), shift_right(finite + number(push), kSingleMantissaBits));
  code = rounding.saturates ? minimum(code, number(kNanCode - 1))
                            : select(less(bits, number(kOne / 2)), number(kNanCode), code);
  return decode_numbers(format, cast(select(is_nan(x), number(kNanCode), code), DType::U8));
}

Value encode_floats(const NumberFormat& format, Value values) {
  const int64_t sign = int64_t{1} << (format.bits - 1);
  const Value size = abs(values);
  const Value bits = float_bits(size);
  const auto number = [&](int64_t value) { return scalar_like(bits, value); };
  const Value shifted = shift_right(bits, kSingleMantissaBits - format.mantissa_bits);
  if (format.kind == FormatKind::PowerOfTwo) return shifted;
  Value code = select(less(size, scalar_like(size, std::exp2(1 - format.bias))),
                      cast(size * std::exp2(format.bias - 1 + format.mantissa_bits), DType::I32),
                      shifted - number((kSingleBias - format.bias) << format.mantissa_bits));
  if (format.kind == FormatKind::Ieee)
    code = minimum(code, number(sign - (int64_t{1} << format.mantissa_bits)));
  code = select(is_nan(values), number(format.kind == FormatKind::NanIsMinusZero ? sign : sign - 1),
                code);
  return code | select(is_negative(float_bits(values)), number(sign), number(0));
}

Value unpacked_numbers(const NumberFormat& format, Value bytes, const Shape& shape) {
  const Value codes = unpack_fields(flatten_from(bytes, 0), format.bits);
  return decode_numbers(format, reshape(slice_axis(codes, 0, 0, element_count(shape)), shape));
}

}  // namespace

DType NumberFormat::holder() const {
  if (!is_integer()) return DType::F32;
  return kind == Kind::Signed ? DType::I8 : DType::U8;
}

double NumberFormat::value_of(int64_t code) const {
  const int64_t sign = int64_t{1} << (bits - 1);
  if (is_integer()) return static_cast<double>(kind == Kind::Signed ? (code ^ sign) - sign : code);
  if (kind == Kind::PowerOfTwo)
    return code == (2 * sign) - 1 ? kNotANumber : std::exp2(code - bias);
  const int64_t size = code & (sign - 1);
  const int64_t one = int64_t{1} << mantissa_bits;
  if ((kind == Kind::NanIsMinusZero && code == sign) ||
      (kind == Kind::NanIsGreatest && size == sign - 1) ||
      (kind == Kind::Ieee && size > sign - one)) {
    return kNotANumber;
  }
  const int64_t exponent = size / one;
  double value = static_cast<double>((size % one) + (exponent == 0 ? 0 : one)) *
                 std::exp2(std::max<int64_t>(exponent, 1) - bias - mantissa_bits);
  if (kind == Kind::Ieee && size == sign - one) value = kEndless;
  return code == size ? value : -value;
}

std::pair<double, double> NumberFormat::range() const {
  std::pair ends{kEndless, -kEndless};
  for (int64_t code = 0; code < int64_t{1} << bits; ++code) {
    const double value = value_of(code);
    if (std::isfinite(value)) ends = {std::min(ends.first, value), std::max(ends.second, value)};
  }
  return ends;
}

const NumberFormat* find_number_format(std::string_view name) {
  const auto* found = std::ranges::find(kNumberFormats, name, &NumberFormat::name);
  return found == kNumberFormats.end() ? nullptr : found;
}

Value round_to(const NumberFormat& format, Value x, Rounding rounding) {
  if (format.is_integer()) return decode_numbers(format, cast(cast(x, DType::I32), DType::U8));
  if (x.dtype() != DType::F64) x = cast(x, DType::F32);
  return format.kind == FormatKind::PowerOfTwo ? round_to_power(format, x, rounding)
                                               : round_to_float(format, x, rounding.saturates);
}

Value encode_numbers(const NumberFormat& format, Value values) {
  const Value codes = cast(format.is_integer() ? values : encode_floats(format, values), DType::U8);
  return low_bits(codes, format.bits);
}

Value decode_numbers(const NumberFormat& format, Value codes) {
  if (format.bits < 8) codes = low_bits(codes, format.bits);
  if (format.kind == FormatKind::Unsigned) return codes;
  if (format.kind == FormatKind::Signed) {
    const Value fields = cast(codes, DType::I8);
    const Value sign = scalar_like(fields, int64_t{1} << (format.bits - 1));
    return (fields ^ sign) - sign;
  }
  std::vector<double> table;
  while (std::ssize(table) < int64_t{1} << format.bits)
    table.push_back(format.value_of(std::ssize(table)));
  return gather(codes.graph().add_constant(vector_of(DType::F32, table)), cast(codes, DType::I32),
                0);
}

Value unpack_fields(Value bytes, int64_t bits) {
  if (bits == 8) return bytes;
  const Value shifts = positions(bytes.graph(), DType::U8, 8 / bits) * static_cast<double>(bits);
  const Value fields = operation(Op::ShiftRight, {unsqueeze(bytes, {bytes.rank()}), shifts});
  return flatten_from(low_bits(fields, bits), bytes.rank() - 1);
}

Value decode_weights(std::string_view name, Value packed,
                     const std::function<Value(Value)>& decode) {
  // Fewer are zero points and the like, which passes and targets need to see.
  constexpr int64_t kFewestBytes = 1 << 12;
  if (packed.op() != Op::Constant || packed.node().tensor.size() < kFewestBytes)
    return decode(packed);
  Composite encoding{.name = fmt::format("tenon.decode.{}", name)};
  encoding.body.add_output("values", decode(encoding.body.add_input("bytes", packed.type())).id());
  return add_composite(packed.graph(), std::move(encoding), {packed})[0];
}

Value packed_numbers(const NumberFormat& format, Value bytes, const Shape& shape) {
  return decode_weights(format.name, bytes,
                        [&](Value packed) { return unpacked_numbers(format, packed, shape); });
}

Value gather_numbers(Value values, Value indices, int64_t axis) {
  const Composite* encoding = values.node().composite.get();
  const NumberFormat* format =
      encoding != nullptr && encoding->is_encoding()
          ? find_number_format(encoding->name.substr(encoding->name.rfind('.') + 1))
          : nullptr;
  if (format == nullptr || axis == values.rank() - 1 ||
      mod(values.shape().back() * format->bits, 8) != 0) {
    return gather(values, indices, axis);
  }
  Shape shape = values.shape();
  shape.back() = floor_div(shape.back() * format->bits, 8);
  const Value rows = gather(reshape(values.operand(0), shape), indices, axis);
  return decode_numbers(*format, unpack_fields(rows, format->bits));
}

}  // namespace tenon::frontend
