#include "tenon/sdk/printer/exact_arithmetic.h"

#include <fmt/format.h>

#include "tenon/sdk/printer/expressions.h"

namespace tenon::sdk {
namespace {

// Each works on significands as whole numbers, and finds the result's in [2^23, 2^24]. The
// remainder of an estimate is small, so products that wrap at 32 bits give it exactly. One step of
// Newton's leaves the estimate at most 1 off, and the next remainder settles it: no tie can occur.
// Adding the significand to the exponent's field supplies that field's last 1.
constexpr const char* kExactFunctions = R"(
float exact_divide(float a, float b) {
  uint a_field = (bits_of(a) >> 23) & 255u;
  uint b_field = (bits_of(b) >> 23) & 255u;
  uint n = (bits_of(a) & 0x7fffffu) | 0x800000u;
  uint d = (bits_of(b) & 0x7fffffu) | 0x800000u;
  uint field = a_field - b_field + (n < d ? 125u : 126u);
  n = n < d ? n << 1 : n;
  float reciprocal = 1.0f / to_float(to_int(d));
  uint q = to_uint(to_int(to_float(to_int(n)) * reciprocal * 8388608.0f));
  q += to_uint(to_int(floor(to_float(to_int((n << 23) - q * d)) * reciprocal + 0.5f)));
  int twice_rest = 2 * to_int((n << 23) - q * d);
  q += to_uint((twice_rest > to_int(d) ? 1 : 0) - (twice_rest < -to_int(d) ? 1 : 0));
  uint sign_bit = (bits_of(a) ^ bits_of(b)) & 0x80000000u;
  FLOAT estimate = a / b;
  bool is_normal = a_field - 1u < 254u && b_field - 1u < 254u && field < 254u;
  return is_normal ? from_bits(sign_bit | ((field << 23) + q)) : estimate;
}

float exact_sqrt(float a) {
  uint field = bits_of(a) >> 23;
  uint n = ((bits_of(a) & 0x7fffffu) | 0x800000u) << (~field & 1u);
  float root = sqrt(to_float(to_int(n)) * 8388608.0f);
  uint q = to_uint(to_int(root));
  float change = 0.5f * to_float(to_int((n << 23) - q * q)) / root;
  q += to_uint(to_int(floor(change + 0.5f)));
  int rest = to_int((n << 23) - q * q);
  q += to_uint((rest > to_int(q) ? 1 : 0) - (rest <= -to_int(q) ? 1 : 0));
  FLOAT estimate = a < 0.0f ? from_bits(0x7fc00000u) : sqrt(a);
  return field - 1u < 254u ? from_bits((((field + 125u) >> 1) << 23) + q) : estimate;
}
)";

}  // namespace

std::string exact_arithmetic_prelude(const Dialect& dialect) {
  const auto bitcast = [&](DType from, DType to) {
    return spell_operation(dialect, Op::Bitcast, {"(x)"}, from, to);
  };
  const auto cast = [&](DType to) { return spell_cast(dialect, to, "(x)"); };
  return fmt::format(
      "#define FLOAT {}float\n#define bits_of(x) {}\n#define from_bits(x) {}\n"
      "#define to_int(x) ({})\n#define to_uint(x) ({})\n#define to_float(x) ({})\n{}",
      dialect.float_qualifier, bitcast(DType::F32, DType::U32), bitcast(DType::U32, DType::F32),
      cast(DType::I32), cast(DType::U32), cast(DType::F32), kExactFunctions);
}

}  // namespace tenon::sdk
