#include "tenon/sdk/frontend/symbolic.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"

namespace tenon::frontend {
namespace {

constexpr int64_t kMaxElements = 64;
// Repeated products would otherwise let a small model make an expression of any length.
constexpr int64_t kMaxFactors = 64;

// The whole numbers that `dtype` holds exactly and without a gap, kept far from overflow.
Interval exact_range(DType dtype) {
  if (dtype == DType::BF16) return {-256, 256};
  if (dtype == DType::F16) return {-2048, 2048};
  if (dtype == DType::F32) return {-(int64_t{1} << 24), int64_t{1} << 24};
  if (size_of(dtype) == 8) return {is_unsigned(dtype) ? 0 : -(int64_t{1} << 53), int64_t{1} << 53};
  return {std::get<int64_t>(lowest(dtype)), std::get<int64_t>(highest(dtype))};
}

bool fits(const Dim& dim, DType dtype) {
  return dim.bounds().min >= exact_range(dtype).min && dim.bounds().max <= exact_range(dtype).max;
}

Dim is_unequal(const Dim& a, const Dim& b) { return is_less(a, b) + is_less(b, a); }

std::optional<Dim> truncating_div(const Dim& a, const Dim& b) {
  if (provably_less(b, 0)) return truncating_div(-a, -b);
  // Both kinds of division give 0 for a divisor of 0.
  if (!provably_at_most(0, b)) return std::nullopt;
  if (const std::optional<Dim> whole = exact_quotient(a, b); whole && provably_less(0, b))
    return whole;
  return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
}

std::optional<Dim> apply(const Node& node, const Elements& x) {
  const DType dtype = node.type.dtype;
  const bool is_bool = dtype == DType::Bool;
  switch (node.op) {
    case Op::Floor:
    case Op::Ceil:
    case Op::Round: return x[0];
    case Op::Cast: return is_bool ? is_unequal(x[0], 0) : x[0];
    case Op::Neg: return -x[0];
    case Op::Abs: return max(x[0], -x[0]);
    case Op::Add: return x[0] + x[1];
    case Op::Sub: return x[0] - x[1];
    case Op::Mul: return x[0] * x[1];
    case Op::Min: return min(x[0], x[1]);
    case Op::Max: return max(x[0], x[1]);
    case Op::Equal: return 1 - is_unequal(x[0], x[1]);
    case Op::Less: return is_less(x[0], x[1]);
    case Op::LessEqual: return 1 - is_less(x[1], x[0]);
    case Op::Select: return x[0] * x[1] + (1 - x[0]) * x[2];
    case Op::Not: return (is_bool ? 1 : -1) - x[0];
    case Op::And: return is_bool ? std::optional(min(x[0], x[1])) : std::nullopt;
    case Op::Or: return is_bool ? std::optional(max(x[0], x[1])) : std::nullopt;
    case Op::Xor: return is_bool ? std::optional(is_unequal(x[0], x[1])) : std::nullopt;
    case Op::Div: {
      auto quotient = truncating_div(x[0], x[1]);
      if (!is_float(dtype)) return quotient;
      return quotient && provably_less(0, x[1] * x[1]) && *quotient * x[1] == x[0] ? quotient
                                                                                   : std::nullopt;
    }
    case Op::Rem: {
      if (is_float(dtype) && !provably_less(0, x[1] * x[1])) return std::nullopt;
      if (provably_at_most(0, x[0]) && provably_at_most(0, x[1])) return mod(x[0], x[1]);
      const auto quotient = truncating_div(x[0], x[1]);
      return quotient ? std::optional(x[0] - *quotient * x[1]) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

// `node` rounds the float a / b to a whole number. Where the float type holds both exactly, its own
// rounding of the quotient cannot cross a whole number.
std::optional<Dim> round_quotient(const Node& node, const Dim& a, const Dim& b) {
  if (!provably_less(0, b)) return std::nullopt;
  if (node.op == Op::Floor) return floor_div(a, b);
  return node.op == Op::Ceil ? ceil_div(a, b) : truncating_div(a, b);
}

bool rounds_a_quotient(Value value) {
  const bool rounds = value.op() == Op::Floor || value.op() == Op::Ceil ||
                      (value.op() == Op::Cast && is_integer(value.dtype()));
  return rounds && value.operand(0).op() == Op::Div && is_float(value.operand(0).dtype());
}

template <typename Formula>
std::optional<Elements> map_elements(Value value, const std::vector<Elements>& operands,
                                     const Formula& formula) {
  Elements result;
  for (int64_t i = 0; i < element_count(value.shape()).constant(); ++i) {
    const Index index = unflatten_index(i, value.shape());
    Elements arguments;
    for (size_t k = 0; k < operands.size(); ++k) {
      const Shape& shape = value.operand(k).shape();
      arguments.push_back(
          operands[k][flatten_index(broadcast_index(index, shape), shape).constant()]);
    }
    const std::optional<Dim> element = formula(arguments);
    if (!element) return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

std::optional<Elements> reduce_elements(Value value, const Elements& operand) {
  if (operand.empty()) return std::nullopt;
  const Node combiner{.op = combiner_of(value.op()), .type = value.type()};
  std::map<int64_t, Dim> totals;
  for (int64_t i = 0; i < std::ssize(operand); ++i) {
    const Index index =
        broadcast_index(unflatten_index(i, value.operand(0).shape()), value.shape());
    const auto [total, is_first] =
        totals.emplace(flatten_index(index, value.shape()).constant(), operand[i]);
    if (!is_first) total->second = *apply(combiner, {total->second, operand[i]});
    if (total->second.factor_count() > kMaxFactors) return std::nullopt;
  }
  Elements result;
  for (const auto& [position, total] : totals) result.push_back(total);
  return result;
}

// Lets the evaluator move the elements' positions in a list of them all.
std::optional<Elements> move_elements(Value value, const std::vector<Elements>& operands) {
  Graph scratch;
  Elements all;
  std::vector<Tensor> tensors;
  std::vector<Value> constants;
  for (size_t k = 0; k < operands.size(); ++k) {
    const bool is_indices =
        k == 1 && (value.op() == Op::Gather || value.op() == Op::GatherElements);
    if (is_indices && !is_constant(operands[k])) return std::nullopt;
    std::vector<Scalar> numbers;
    for (const Dim& element : operands[k]) {
      numbers.emplace_back(is_indices ? element.constant() : std::ssize(all));
      all.push_back(element);
    }
    tensors.push_back(Tensor::of(DType::I64, to_ints(value.operand(k).shape()), numbers));
    constants.push_back(scratch.add_constant(tensors.back()));
  }
  const Tensor positions =
      evaluate_node(scratch, clone(scratch, value.node(), constants).node(), tensors);
  return permute(all,
                 Ints(positions.elements<int64_t>().begin(), positions.elements<int64_t>().end()));
}

std::optional<Elements> compute(Value value,
                                const std::function<std::optional<Elements>(Value)>& elements_of) {
  const Node& node = value.node();
  if (node.op == Op::DimValue) return node.dims("value");
  const Value source = rounds_a_quotient(value) ? value.operand(0) : value;
  std::vector<Elements> operands;
  for (size_t k = 0; k < source.node().operands.size(); ++k) {
    auto elements = elements_of(source.operand(k));
    if (!elements) return std::nullopt;
    operands.push_back(std::move(*elements));
  }
  switch (class_of(node.op)) {
    case OpClass::Elementwise:
      return map_elements(source, operands, [&](const Elements& x) {
        return source == value ? apply(node, x) : round_quotient(node, x[0], x[1]);
      });
    case OpClass::Movement: return move_elements(value, operands);
    case OpClass::Reduction:
      return node.op == Op::MatMul ? std::nullopt : reduce_elements(value, operands[0]);
    default: return std::nullopt;
  }
}

}  // namespace

bool is_shape_sized(const TensorType& type) {
  return is_constant(type.shape) && element_count(type.shape).constant() <= kMaxElements;
}

std::optional<Elements> to_elements(const Tensor& tensor) {
  Elements elements;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const Scalar element = tensor.at(i);
    const int64_t whole = std::get<int64_t>(convert(element, DType::I64));
    const bool is_exact =
        is_float(tensor.dtype())
            ? Scalar(static_cast<double>(whole)) == element && fits(whole, tensor.dtype())
            : whole >= 0 || is_signed(tensor.dtype());
    if (!is_exact) return std::nullopt;
    elements.emplace_back(whole);
  }
  return elements;
}

Value materialize(Graph& graph, const TensorType& type, const Elements& elements) {
  if (is_constant(elements)) {
    const Ints numbers = to_ints(elements);
    return graph.add_constant(
        Tensor::of(type.dtype, to_ints(type.shape), {numbers.begin(), numbers.end()}));
  }
  if (elements.size() == 1)
    return reshape(cast(dim_value(graph, elements[0]), type.dtype), type.shape);
  std::vector<Value> parts;
  for (const Dim& element : elements) parts.push_back(reshape(dim_value(graph, element), {1}));
  return reshape(cast(concat(parts, 0), type.dtype), type.shape);
}

Dim is_less(const Dim& a, const Dim& b) {
  if (a.bounds().max < b.bounds().min) return 1;
  if (a.bounds().min >= b.bounds().max) return 0;
  return min(max(b - a, 0), 1);
}

Dim where_exact(const Dim& dim, DType dtype) {
  if (dtype == DType::Bool || dtype == DType::I64 || fits(dim, dtype)) return 1;
  return min(dim - exact_range(dtype).min, exact_range(dtype).max - dim) + 1;
}

std::optional<Elements> evaluate_symbolically(
    Value value, const std::function<std::optional<Elements>(Value)>& elements_of) {
  if (!is_shape_sized(value.type())) return std::nullopt;
  std::optional<Elements> result;
  try {
    result = compute(value, elements_of);
  } catch (const Error& error) {
    // A Dim overflows where an integer wraps, and an attribute may be symbolic. Such a node is
    // still right when it runs.
    if (error.status() != TENON_FAILED) throw;
  }
  const auto is_exact = [&](const Dim& dim) {
    if (dim.is_constant() && value.dtype() == DType::I64) return true;
    const bool is_likely =
        dim.is_open() && size_of(value.dtype()) >= 4 && fits(dim.typical(), value.dtype());
    return (value.dtype() == DType::Bool || is_likely || fits(dim, value.dtype())) &&
           dim.factor_count() <= kMaxFactors;
  };
  return result && std::ranges::all_of(*result, is_exact) ? result : std::nullopt;
}

}  // namespace tenon::frontend
