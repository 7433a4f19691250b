#include "symbols.h"

#include <algorithm>
#include <cmath>

#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/formulas.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::torch {
namespace {

// A float with no more binary places multiplies a size exactly.
constexpr int64_t kMostDenominator = int64_t{1} << 12;
constexpr int64_t kMostExponent = 8;

bool is_one_of(const std::string& head, std::initializer_list<std::string_view> heads) {
  return std::ranges::count(heads, head) != 0;
}

bool is_identity(const std::string& head) { return is_one_of(head, {"Identity", "ToFloat"}); }
bool is_quotient(const std::string& head) {
  return is_one_of(head, {"Rational", "IntTrueDiv", "FloatTrueDiv"});
}
bool is_power(const std::string& head) {
  return is_one_of(head, {"Pow", "FloatPow", "PowByNatural"});
}

Value apply_to_value(const std::string& head, Value a) {
  const Value real = cast(a, DType::F64);
  if (head == "Identity") return a;
  if (head == "ToFloat") return real;
  if (head == "Abs") return abs(a);
  if (head == "Not") return one_like(a) - a;
  if (head == "TruncToInt") return cast(a, DType::I64);
  if (head == "FloorToInt") return cast(floor(real), DType::I64);
  if (head == "CeilToInt") return cast(ceil(real), DType::I64);
  if (head == "RoundToInt") return cast(operation(Op::Round, {real}), DType::I64);
  constexpr std::string_view kOpaque = "OpaqueUnaryFn_";
  const std::string name = head.starts_with(kOpaque) ? head.substr(kOpaque.size()) : head;
  if (is_one_of(name, {"sqrt", "exp", "log", "sin", "cos", "tanh"}))
    return operation(*find_op(name), {real});
  fail("the function '{}' is not supported in a size or a scalar", head);
}

Value apply_to_values(const std::string& head, Value a, Value b) {
  const bool is_real =
      is_float(a.dtype()) || is_float(b.dtype()) || is_quotient(head) || is_power(head);
  a = cast(a, is_real ? DType::F64 : DType::I64);
  b = cast(b, a.dtype());
  const auto counted = [](Value flag) { return cast(flag, DType::I64); };
  if (head == "Add") return a + b;
  if (head == "Sub") return a - b;
  if (head == "Mul") return a * b;
  if (head == "Max" || head == "Or") return maximum(a, b);
  if (head == "Min" || head == "And") return minimum(a, b);
  if (is_quotient(head)) return a / b;
  if (is_power(head)) return pow(a, b);
  if (head == "Mod" || head == "PythonMod") return floored_remainder(a, b);
  if (head == "FloorDiv" || head == "CleanDiv") return (a - floored_remainder(a, b)) / b;
  if (head == "Equality") return counted(equal(a, b));
  if (head == "Unequality") return counted(!equal(a, b));
  if (head == "LessThan") return counted(less_equal(a, b));
  if (head == "GreaterThan") return counted(less_equal(b, a));
  if (head == "StrictLessThan") return counted(less(a, b));
  if (head == "StrictGreaterThan") return counted(less(b, a));
  fail("the function '{}' is not supported in a size or a scalar", head);
}

}  // namespace

std::set<std::string> Symbols::free_symbols(const Formula& formula) const {
  std::set<std::string> names;
  formula.add_symbols(names);
  std::erase_if(names, [&](const std::string& name) { return is_bound(name); });
  return names;
}

const std::variant<Dim, Value>& Symbols::find(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) fail("nothing before it gives the size '{}' a value", name);
  return found->second;
}

Dim Symbols::read(const std::string& name, Value number) const {
  if (const auto elements = known_->find_elements(number)) return elements->front();
  Interval range{-kMaxOpenSize, kMaxOpenSize};
  if (const auto given = ranges_->find(name); given != ranges_->end())
    range = {std::max(range.min, given->second.min), std::min(range.max, given->second.max)};
  if (number.dtype() == DType::Bool) return known_->run_time_dims().read(name, number, {0, 1});
  return keep_checked(*graph_, known_->run_time_dims().read(name, number, range, kTypicalSize));
}

Dim Symbols::as_dim(const Formula& formula) const {
  const std::optional<Fraction> exact = as_fraction(formula);
  if (exact) return floor_div(exact->numerator, exact->denominator);
  return read("size", cast(as_value(formula), DType::I64));
}

Dim Symbols::as_condition(const Formula& formula) const {
  std::set<std::string> names;
  formula.add_symbols(names);
  const bool reads_data = std::ranges::any_of(names, [&](const std::string& name) {
    const Value* number = std::get_if<Value>(&find(name));
    return number != nullptr && !known_->find_elements(*number);
  });
  return reads_data ? tenon::as_condition(cast(as_value(formula), DType::Bool)) : as_dim(formula);
}

Shape Symbols::as_shape(const std::vector<Formula>& formulas) const {
  Shape shape;
  for (const Formula& formula : formulas) shape.push_back(as_dim(formula));
  return shape;
}

Value Symbols::as_value(const Formula& formula) const {
  if (formula.is_number()) {
    const bool is_real = std::holds_alternative<double>(formula.number);
    return graph_->add_constant(Tensor::scalar(is_real ? DType::F64 : DType::I64, formula.number));
  }
  if (formula.is_symbol()) {
    if (const Dim* size = std::get_if<Dim>(&find(formula.head))) return dim_value(*graph_, *size);
    const Value number = std::get<Value>(find(formula.head));
    return cast(number, is_float(number.dtype()) ? DType::F64 : DType::I64);
  }
  Value result = as_value(formula.arguments[0]);
  if (formula.arguments.size() == 1) return apply_to_value(formula.head, result);
  for (size_t i = 1; i < formula.arguments.size(); ++i)
    result = apply_to_values(formula.head, result, as_value(formula.arguments[i]));
  return result;
}

auto Symbols::as_fraction(const Formula& formula) const -> std::optional<Fraction> {
  if (formula.is_number()) {
    if (const auto* integer = std::get_if<int64_t>(&formula.number)) return Fraction{*integer};
    for (int64_t denominator = 1; denominator <= kMostDenominator; denominator *= 2) {
      const double scaled = std::get<double>(formula.number) * static_cast<double>(denominator);
      if (std::abs(scaled) <= kMaxOpenSize && scaled == std::floor(scaled))
        return Fraction{static_cast<int64_t>(scaled), denominator};
    }
    return std::nullopt;
  }
  if (formula.is_symbol()) {
    if (const Dim* size = std::get_if<Dim>(&find(formula.head))) return Fraction{*size};
    const Value number = std::get<Value>(find(formula.head));
    if (is_float(number.dtype())) return std::nullopt;
    return Fraction{read(formula.head, number)};
  }
  std::optional<Fraction> result = as_fraction(formula.arguments[0]);
  if (result && formula.arguments.size() == 1) return apply(formula.head, *result);
  for (size_t i = 1; result && i < formula.arguments.size(); ++i) {
    const std::optional<Fraction> next = as_fraction(formula.arguments[i]);
    result = next ? apply(formula.head, *result, *next) : std::nullopt;
  }
  return result;
}

auto Symbols::apply(const std::string& head, const Fraction& a) -> std::optional<Fraction> {
  const auto& [top, bottom] = a;
  if (is_identity(head)) return a;
  if (head == "Not") return Fraction{1 - top};
  if (head == "Abs") return Fraction{max(top, -top), bottom};
  if (head == "FloorToInt") return Fraction{floor_div(top, bottom)};
  if (head == "CeilToInt") return Fraction{ceil_div(top, bottom)};
  if (head == "TruncToInt")
    return Fraction{floor_div(max(top, 0), bottom) - floor_div(max(-top, 0), bottom)};
  return std::nullopt;
}

// Denominators are never negative.
auto Symbols::apply(const std::string& head, const Fraction& a, const Fraction& b)
    -> std::optional<Fraction> {
  if (head == "Mul") return Fraction{a.numerator * b.numerator, a.denominator * b.denominator};
  if (is_power(head)) {
    if (b.denominator != 1 || !b.numerator.is_constant()) return std::nullopt;
    const int64_t exponent = b.numerator.constant();
    if (exponent < 0 || exponent > kMostExponent) return std::nullopt;
    return Fraction{element_count(Shape(exponent, a.numerator)),
                    element_count(Shape(exponent, a.denominator))};
  }
  const Dim left = a.numerator * b.denominator;
  const Dim right = b.numerator * a.denominator;
  const Dim common = a.denominator * b.denominator;
  if (head == "Add") return Fraction{left + right, common};
  if (head == "Sub") return Fraction{left - right, common};
  if (head == "Max" || head == "Or") return Fraction{max(left, right), common};
  if (head == "Min" || head == "And") return Fraction{min(left, right), common};
  if (head == "Equality") return Fraction{1 - is_less(left, right) - is_less(right, left)};
  if (head == "Unequality") return Fraction{is_less(left, right) + is_less(right, left)};
  if (head == "LessThan") return Fraction{1 - is_less(right, left)};
  if (head == "GreaterThan") return Fraction{1 - is_less(left, right)};
  if (head == "StrictLessThan") return Fraction{is_less(left, right)};
  if (head == "StrictGreaterThan") return Fraction{is_less(right, left)};
  if (!provably_at_most(0, right)) return std::nullopt;
  if (is_quotient(head)) return Fraction{left, right};
  if (head == "FloorDiv" || head == "CleanDiv") return Fraction{floor_div(left, right)};
  if (head == "CeilDiv") return Fraction{ceil_div(left, right)};
  if (head == "Mod" || head == "PythonMod") return Fraction{mod(left, right), common};
  return std::nullopt;
}

}  // namespace tenon::torch
