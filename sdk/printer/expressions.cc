#include "tenon/sdk/printer/expressions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cmath>
#include <limits>

#include "tenon/abi/error.h"
#include "tenon/sdk/gpu/legal_arithmetic.h"

namespace tenon::sdk {
namespace {

std::string_view c_operator(Op op, DType dtype) {
  const bool is_logical = dtype == DType::Bool;
  switch (op) {
    case Op::Neg: return "-{0}";
    case Op::Not: return is_logical ? "!{0}" : "~{0}";
    case Op::Add: return "{0} + {1}";
    case Op::Sub: return "{0} - {1}";
    case Op::Mul: return "{0} * {1}";
    case Op::Div: return "{0} / {1}";
    case Op::Rem: return is_float(dtype) ? "fmod({0}, {1})" : "{0} % {1}";
    case Op::And: return is_logical ? "{0} && {1}" : "{0} & {1}";
    case Op::Or: return is_logical ? "{0} || {1}" : "{0} | {1}";
    case Op::Xor: return "{0} ^ {1}";
    case Op::ShiftLeft: return "{0} << {1}";
    case Op::ShiftRight: return "{0} >> {1}";
    case Op::Equal: return "{0} == {1}";
    case Op::Less: return "{0} < {1}";
    case Op::LessEqual: return "{0} <= {1}";
    case Op::MulAdd: return "{0} * {1} + {2}";
    case Op::Select: return "{0} ? {1} : {2}";
    case Op::Abs: return "fabs({0})";
    case Op::Round: return "rint({0})";
    default: return "";
  }
}

std::string with_suffix(const Dialect& dialect, DType dtype, std::string digits) {
  digits += type_in(dialect, dtype).literal_suffix;
  return digits.starts_with('-') ? fmt::format("({})", digits) : digits;
}

std::string spell_integer(const Dialect& dialect, DType dtype, int64_t value) {
  if (is_unsigned(dtype)) {
    return with_suffix(dialect, dtype, std::to_string(static_cast<uint64_t>(value)));
  }
  // A literal has no sign of its own, and the least integer's magnitude does not fit its type.
  if (Scalar(value) == lowest(dtype)) {
    return fmt::format("({} - {})", spell_integer(dialect, dtype, value + 1),
                       spell_integer(dialect, dtype, 1));
  }
  return with_suffix(dialect, dtype, std::to_string(value));
}

// Decimal, because GLSL has no hexadecimal floats. Nine digits give the same F32 even through a
// parser that rounds to F64 first.
std::string spell_float(const Dialect& dialect, DType dtype, double value) {
  const bool is_single = dtype == DType::F32;
  const auto from_single = [&](const std::string& single) {
    return is_single ? single : fmt::format("({})", spell_cast(dialect, dtype, single));
  };
  if (value == 0 && !std::signbit(value) && !dialect.float_zero.empty()) {
    return from_single(dialect.float_zero);
  }
  const bool is_subnormal = is_single && std::fpclassify(static_cast<float>(value)) == FP_SUBNORMAL;
  // Its nine digits lie above it, which WGSL refuses.
  const bool is_greatest = std::abs(value) == std::numeric_limits<float>::max();
  if (!std::isfinite(value) || is_subnormal || is_greatest || (value == 0 && std::signbit(value))) {
    // An F64 starts as an F32 too, which needs no 64-bit integer.
    const auto pattern = std::bit_cast<uint32_t>(static_cast<float>(value));
    const std::string bits = with_suffix(dialect, DType::U32, fmt::format("{:#x}", pattern));
    return from_single(spell_operation(dialect, Op::Bitcast, {bits}, DType::U32, DType::F32));
  }
  std::string digits = is_single ? fmt::format("{:.9g}", value) : fmt::format("{}", value);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return with_suffix(dialect, dtype, digits);
}

}  // namespace

const Dialect::Type& type_in(const Dialect& dialect, DType dtype) {
  const auto found = dialect.types.find(dtype);
  if (found == dialect.types.end()) bug("the dialect has no type for {}", info(dtype).name);
  return found->second;
}

std::string spell_literal(const Dialect& dialect, DType dtype, Scalar value) {
  if (is_float(dtype)) return spell_float(dialect, dtype, std::get<double>(value));
  if (dtype == DType::Bool) return std::get<int64_t>(value) != 0 ? "true" : "false";
  return spell_integer(dialect, gpu::widened(dtype), std::get<int64_t>(value));
}

std::string spell_definition(const Dialect& dialect, DType dtype, const std::string& name,
                             const std::string& value) {
  const std::string qualifier = is_float(dtype) ? dialect.float_qualifier : "";
  return fmt::format(fmt::runtime(dialect.definition), fmt::arg("name", name),
                     fmt::arg("type", qualifier + type_in(dialect, dtype).name),
                     fmt::arg("value", value));
}

std::string spell_cast(const Dialect& dialect, DType to, const std::string& operand) {
  return fmt::format(fmt::runtime(dialect.cast), fmt::arg("type", type_in(dialect, to).name),
                     fmt::arg("value", operand));
}

std::string spell_operation(const Dialect& dialect, Op op, const std::vector<std::string>& operands,
                            DType from, DType to) {
  if (from == DType::F16 || to == DType::F16) {
    if (op == Op::Bitcast) return operands[0];
    const std::string& pattern = to == DType::F16 ? dialect.narrow_float16 : dialect.widen_float16;
    if (pattern.empty()) bug("the dialect does not convert float16");
    return fmt::format(fmt::runtime(pattern), operands[0]);
  }
  if (op == Op::Cast) return spell_cast(dialect, gpu::widened(to), operands[0]);
  const auto& overrides = is_float(from) ? dialect.float_operations : dialect.integer_operations;
  std::string_view pattern = c_operator(op, from);
  if (op == Op::Bitcast) {
    pattern = type_in(dialect, to).bitcast;
  } else if (from == DType::I64 && dialect.int64_operations.contains(op)) {
    pattern = dialect.int64_operations.at(op);
  } else if (from == DType::F32 && dialect.float32_operations.contains(op)) {
    pattern = dialect.float32_operations.at(op);
  } else if (from == DType::Bool && dialect.bool_operations.contains(op)) {
    pattern = dialect.bool_operations.at(op);
  } else if (from != DType::Bool && overrides.contains(op)) {
    pattern = overrides.at(op);
  }
  if (pattern.empty()) return fmt::format("{}({})", name_of(op), fmt::join(operands, ", "));
  return fmt::format(fmt::runtime(pattern), operands[0], operands[operands.size() > 1 ? 1 : 0],
                     operands.back(),
                     fmt::arg("suffix", type_in(dialect, gpu::widened(from)).literal_suffix));
}

}  // namespace tenon::sdk
