// Numbers of 8 bits or fewer, which the IR has no type for. A graph holds each one's exact value in
// a type that it has. Ports hold a code in each byte, and weights stay packed.
#pragma once

#include <functional>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

struct NumberFormat {
  enum class Kind : uint8_t {
    Unsigned,
    Signed,
    // The rest are floats. Those of this kind have infinities and NaNs as in IEEE 754.
    Ieee,
    NanIsGreatest,
    NanIsMinusZero,
    Finite,
    // An exponent alone, whose greatest is NaN.
    PowerOfTwo,
  };

  std::string_view name;  // As ml_dtypes spells it.
  Kind kind = Kind::Unsigned;
  int64_t bits = 0;
  int64_t mantissa_bits = 0;
  int64_t bias = 0;

  bool is_integer() const { return kind == Kind::Unsigned || kind == Kind::Signed; }
  // U8, I8 or F32.
  DType holder() const;
  double value_of(int64_t code) const;
  // The least and the greatest finite values.
  std::pair<double, double> range() const;
};

// Null for any other name.
const NumberFormat* find_number_format(std::string_view name);

struct Rounding {
  // Whether a float that is too large becomes the greatest, and not infinite or NaN.
  bool saturates = true;
  // For a power of two. Other floats round to the nearest, with ties to even.
  enum class Direction : uint8_t { Up, Down, Nearest } direction = Direction::Up;
};

// The values that a cast to the format gives. Integers keep their low bits.
Value round_to(const NumberFormat& format, Value x, Rounding rounding = {});
// Between such values and their U8 codes. High bits that a code does not use are ignored.
Value encode_numbers(const NumberFormat& format, Value values);
Value decode_numbers(const NumberFormat& format, Value codes);

// Each byte along the last axis becomes its fields of `bits`, which divide 8, the lowest first.
Value unpack_fields(Value bytes, int64_t bits);

// Calls `decode`. For a large constant, that becomes the body of the encoding `name`.
Value decode_weights(std::string_view name, Value packed,
                     const std::function<Value(Value)>& decode);
// The values of a tensor of `shape` whose codes fill `bytes`, each from its lowest bit on.
Value packed_numbers(const NumberFormat& format, Value bytes, const Shape& shape);
// As gather. Of packed_numbers, it decodes only the rows that it takes.
Value gather_numbers(Value values, Value indices, int64_t axis);

}  // namespace tenon::frontend
