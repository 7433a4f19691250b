#include <cmath>
#include <limits>

#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/semantics.h"
#include "tenon/passes/match.h"
#include "tenon/passes/simplify_rules.h"

namespace tenon {
namespace {

// Below, a rule may give a value of a smaller shape that broadcasts to the one it replaces.

// The least that an operand can be reduced to and still broadcast to what it was.
Value unbroadcast(Value operand) {
  if (operand.op() == Op::Broadcast) operand = operand.operand(0);
  if (operand.rank() == 0 || !uniform_element(operand.node())) return operand;
  const Tensor& tensor = operand.node().tensor;
  return operand.graph().add_constant(Tensor::scalar(tensor.dtype(), tensor.at(0)));
}

Value unbroadcast_operands(Value value) {
  std::vector<Value> operands;
  bool changed = false;
  for (size_t i = 0; i < value.node().operands.size(); ++i) {
    operands.push_back(unbroadcast(value.operand(i)));
    changed |= operands.back() != value.operand(i);
  }
  return changed ? clone(value.graph(), value.node(), operands) : value;
}

// Unlike ==, this tells the two zeros apart.
bool has_bits_of(Value constant, Scalar number) {
  const std::optional<Scalar> element = uniform_element(constant.node());
  const DType dtype = constant.dtype();
  return element && Tensor::scalar(dtype, *element) == Tensor::scalar(dtype, number);
}

// Adding a positive zero is no identity: it turns a negative zero into a positive one.
Value drop_identity_operand(Value value) {
  const Scalar identity = value.op() == Op::Add ? -0.0 : identity_of(value.op(), value.dtype());
  for (const auto& [x, other] : operand_orders(value, value.op())) {
    if (has_bits_of(other, identity)) return x;
  }
  return value;
}

Value simplify_logic(Value value) {
  if (value.dtype() != DType::Bool) return value;
  const bool is_and = value.op() == Op::And;
  for (const auto& [x, other] : operand_orders(value, value.op())) {
    if (is_uniformly(other, 1)) return is_and ? x : other;
    if (is_uniformly(other, 0)) return is_and ? other : x;
  }
  return value;
}

Value simplify_division(Value value) {
  const Value x = value.operand(0);
  if (is_uniformly(value.operand(1), 1)) return x;
  const std::optional<double> divisor = uniform_float(value.operand(1).node());
  int exponent = 0;
  // Within these exponents the reciprocal of a power of two is exact and normal.
  const int limit = x.dtype() == DType::F16 ? 14 : 126;
  if (divisor && std::abs(std::frexp(*divisor, &exponent)) == 0.5 && std::abs(exponent) < limit) {
    return x * (1 / *divisor);
  }
  return value;
}

// Looks a few nodes deep, as far as a variance needs. NaN counts as not negative.
bool is_never_negative(Value value, int depth = 4) {
  if (const std::optional<double> constant = uniform_float(value.node())) {
    return !std::signbit(*constant);
  }
  if (depth == 0) return false;
  const auto operand = [&](size_t i) { return is_never_negative(value.operand(i), depth - 1); };
  switch (value.op()) {
    case Op::Abs:
    case Op::Exp: return true;
    case Op::Mul: return value.operand(0) == value.operand(1) || (operand(0) && operand(1));
    case Op::Add:
    case Op::Div: return operand(0) && operand(1);
    case Op::ReduceSum: return operand(0);
    default: return false;
  }
}

// Unlike sqrt, pow takes minus infinity to infinity and minus zero to zero.
Value half_power(Value x) {
  const Value root = operation(Op::Sqrt, {x});
  if (is_never_negative(x)) return root;
  return select(operation(Op::Equal, {x, scalar_like(x, lowest(x.dtype()))}),
                scalar_like(x, highest(x.dtype())), operation(Op::Abs, {root}));
}

Value simplify_power(Value value) {
  const Value x = value.operand(0);
  const std::optional<double> exponent = uniform_float(value.operand(1).node());
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == -1) return scalar_like(x, 1.0) / x;
  if (exponent == 0.5) return half_power(x);
  return value;
}

Value simplify_select(Value value) {
  const Value condition = value.operand(0);
  if (is_uniformly(condition, 1) || value.operand(1) == value.operand(2)) return value.operand(1);
  if (is_uniformly(condition, 0)) return value.operand(2);
  if (condition.op() == Op::Not) {
    return select(condition.operand(0), value.operand(2), value.operand(1));
  }
  return value;
}

bool holds_every_value(DType wide, DType narrow) {
  const auto digits = []<typename T>(T) { return std::numeric_limits<T>::digits; };
  if (is_float(narrow) && !is_float(wide)) return false;
  if (is_signed(narrow) && is_unsigned(wide)) return false;
  if (narrow == DType::BF16 && wide == DType::F16) return false;
  return visit_dtype(wide, digits) >= visit_dtype(narrow, digits);
}

Value simplify_cast(Value value) {
  const Value middle = value.operand(0);
  if (middle.dtype() == value.dtype()) return middle;
  if (middle.op() != Op::Cast) return value;
  const Value x = middle.operand(0);
  if (!holds_every_value(middle.dtype(), x.dtype())) return value;
  // An integer that does not fit saturates if it comes through a float, but wraps if it does not.
  const bool saturates = is_integer(x.dtype()) && is_float(middle.dtype()) &&
                         is_integer(value.dtype()) && !holds_every_value(value.dtype(), x.dtype());
  return saturates ? value : cast(x, value.dtype());
}

// Whether quantising undoes `dequantized` for every integer, as it does while nothing overflows.
bool undoes(Value quantized, Value dequantized) {
  if (dequantized.op() != Op::Dequantize || is_short_float(dequantized.dtype()) ||
      size_of(quantized.dtype()) > 2 || dequantized.operand(2).dtype() != quantized.dtype()) {
    return false;
  }
  const auto is_shared = [&](size_t i) {
    const std::optional<Scalar> element = uniform_element(quantized.operand(i).node());
    return element && element == uniform_element(dequantized.operand(i).node());
  };
  const double scale = uniform_float(quantized.operand(1).node()).value_or(0);
  return is_shared(1) && is_shared(2) && scale > 1e-30 && scale < 1e30;
}

// Quantisation keeps order, so a maximum can be taken of the integers.
Value simplify_quantize(Value value) {
  const Value x = value.operand(0);
  if (undoes(value, x)) return x.operand(0);
  if (x.op() == Op::MaxPool && undoes(value, x.operand(0))) {
    const Value integers = broadcast(x.operand(0).operand(0), x.operand(0).shape());
    return clone(value.graph(), x.node(), {integers});
  }
  return value;
}

Value apply_identity(Value value) {
  const Value x = value.operand(0);
  switch (value.op()) {
    case Op::Neg:
    case Op::Not: return x.op() == value.op() ? x.operand(0) : value;
    case Op::Add:
    case Op::Mul:
    case Op::Min:
    case Op::Max: return drop_identity_operand(value);
    case Op::Sub: return has_bits_of(value.operand(1), 0.0) ? x : value;
    case Op::Div: return simplify_division(value);
    case Op::Pow: return simplify_power(value);
    case Op::And:
    case Op::Or: return simplify_logic(value);
    case Op::Select: return simplify_select(value);
    case Op::Cast: return simplify_cast(value);
    case Op::Quantize: return simplify_quantize(value);
    default: return value;
  }
}

}  // namespace

Value simplify_elementwise(Value value) {
  return broadcast(apply_identity(unbroadcast_operands(value)), value.shape());
}

}  // namespace tenon
