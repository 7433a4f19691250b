#include "tenon/sdk/printer/exact_arithmetic.h"

#include "tenon/sdk/printer/expressions.h"
#include "tenon/sdk/printer/functions.h"

namespace tenon::sdk {
namespace {

// All that languages spell differently, so that the formulas need only C's operators.
std::string conversion_functions(const Dialect& dialect) {
  using enum DType;
  const auto conversion = [&](const std::string& name, Op op, DType from, DType to) {
    return print_function(dialect, name,
                          {{from, "x"}, {to, "y", spell_operation(dialect, op, {"x"}, from, to)}});
  };
  const std::string choice = spell_operation(dialect, Op::Select, {"c", "a", "b"}, U32, U32);
  return conversion("bits_of", Op::Bitcast, F32, U32) +
         conversion("from_bits", Op::Bitcast, U32, F32) +
         conversion("signed_of", Op::Cast, U32, I32) +
         conversion("unsigned_of", Op::Cast, I32, U32) + conversion("real_of", Op::Cast, I32, F32) +
         conversion("whole_of", Op::Cast, F32, I32) +
         print_function(dialect, "pick", {{Bool, "c"}, {U32, "a"}, {U32, "b"}, {U32, "y", choice}});
}

// Both work on significands as whole numbers, and find the result's in [2^23, 2^24]. The remainder
// of an estimate is small, so products that wrap at 32 bits give it exactly. One step of Newton's
// leaves the estimate at most 1 off, and the next remainder settles it: no tie can occur. Adding
// the significand to the exponent's field supplies that field's last 1.
std::vector<NamedValue> exact_quotient() {
  using enum DType;
  return {
      {F32, "a"},
      {F32, "b"},
      {U32, "a_field", "(bits_of(a) >> 23u) & 255u"},
      {U32, "b_field", "(bits_of(b) >> 23u) & 255u"},
      {U32, "m", "(bits_of(a) & 0x7fffffu) | 0x800000u"},
      {U32, "d", "(bits_of(b) & 0x7fffffu) | 0x800000u"},
      {U32, "field", "a_field - b_field + pick(m < d, 125u, 126u)"},
      {U32, "n", "pick(m < d, m + m, m)"},
      {F32, "reciprocal", "1.0f / real_of(signed_of(d))"},
      {U32, "guess", "unsigned_of(whole_of(real_of(signed_of(n)) * reciprocal * 8388608.0f))"},
      {F32, "change", "real_of(signed_of((n << 23u) - guess * d)) * reciprocal"},
      {U32, "q", "guess + unsigned_of(whole_of(floor(change + 0.5f)))"},
      {I32, "twice_rest", "2 * signed_of((n << 23u) - q * d)"},
      {U32, "up", "pick(twice_rest > signed_of(d), 1u, 0u)"},
      {U32, "down", "pick(twice_rest < -signed_of(d), 1u, 0u)"},
      {U32, "sign_bit", "(bits_of(a) ^ bits_of(b)) & 0x80000000u"},
      {F32, "estimate", "a / b"},
      {Bool, "is_normal", "max(max(a_field - 1u, b_field - 1u), field) < 254u"},
      {U32, "exact", "sign_bit | ((field << 23u) + q + up - down)"},
      {F32, "y", "from_bits(pick(is_normal, exact, bits_of(estimate)))"},
  };
}

std::vector<NamedValue> exact_root() {
  using enum DType;
  return {
      {F32, "a"},
      {U32, "field", "bits_of(a) >> 23u"},
      {U32, "n", "((bits_of(a) & 0x7fffffu) | 0x800000u) << (~field & 1u)"},
      {F32, "root", "sqrt(real_of(signed_of(n)) * 8388608.0f)"},
      {U32, "guess", "unsigned_of(whole_of(root))"},
      {F32, "change", "0.5f * real_of(signed_of((n << 23u) - guess * guess)) / root"},
      {U32, "q", "guess + unsigned_of(whole_of(floor(change + 0.5f)))"},
      {I32, "rest", "signed_of((n << 23u) - q * q)"},
      {U32, "up", "pick(rest > signed_of(q), 1u, 0u)"},
      {U32, "down", "pick(rest <= -signed_of(q), 1u, 0u)"},
      {F32, "estimate", "sqrt(a)"},
      {U32, "special", "pick(a < 0.0f, 0x7fc00000u, bits_of(estimate))"},
      {U32, "exact", "(((field + 125u) >> 1u) << 23u) + q + up - down"},
      {F32, "y", "from_bits(pick(field - 1u < 254u, exact, special))"},
  };
}

}  // namespace

std::string exact_arithmetic_prelude(const Dialect& dialect) {
  return conversion_functions(dialect) + print_function(dialect, "exact_divide", exact_quotient()) +
         print_function(dialect, "exact_sqrt", exact_root());
}

std::string guard_floats(Dialect& dialect, const std::string& zero) {
  using enum DType;
  const auto bits = [&](const char* x) {
    return spell_operation(dialect, Op::Bitcast, {x}, F32, U32);
  };
  const auto real = [&](const std::string& x) {
    return spell_operation(dialect, Op::Bitcast, {x}, U32, F32);
  };
  const std::string both_are_numbers =
      "max(" + bits("a") + " & 0x7fffffffu, " + bits("b") + " & 0x7fffffffu) <= 0x7f800000u";
  // By Or, since two Xors in a row would cancel.
  const std::string functions =
      print_function(dialect, "hidden", {{F32, "a"}, {F32, "y", real(bits("a") + " | " + zero)}}) +
      print_function(dialect, "if_numbers",
                     {{Bool, "c"},
                      {F32, "a"},
                      {F32, "b"},
                      {Bool, "both", both_are_numbers},
                      {Bool, "y", spell_operation(dialect, Op::And, {"c", "both"}, Bool, Bool)}});

  dialect.float_zero = real(zero);
  std::map<Op, std::string>& operations = dialect.float32_operations;
  operations[Op::Add] = "hidden(hidden({0}) + hidden({1}))";
  operations[Op::Sub] = "hidden(hidden({0}) - hidden({1}))";
  operations[Op::Mul] = "hidden({0} * {1})";
  operations[Op::Equal] = "if_numbers({0} == {1}, {0}, {1})";
  operations[Op::Less] = "if_numbers({0} < {1}, {0}, {1})";
  operations[Op::LessEqual] = "if_numbers({0} <= {1}, {0}, {1})";
  return functions;
}

}  // namespace tenon::sdk
