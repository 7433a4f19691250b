#include "tenon/ir/te/expression.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/te/nodes.h"
#include "tenon/ir/te/span.h"

namespace tenon::te {
namespace {

using ExprKind = ExprNode::Kind;

// Limits the recursion depth of every function that walks an expression.
constexpr int kMostExprDepth = 500;
// Bounds the depth to which destructors recurse.
constexpr int kMostTotalDepth = 5000;

// `sources` are the expressions that the node was made from, if those are not its operands.
Expr make_expr(ExprNode node, const std::vector<Expr>& sources = {}) {
  for (const Expr& operand : sources.empty() ? node.operands : sources) {
    const ExprNode& part = operand.node();
    if (part.kind == ExprKind::Reduce) {
      fail("a reduction must be the whole element of a compute; give it a compute of its own");
    }
    node.axes.insert(part.axes.begin(), part.axes.end());
    node.has_stray_read |= part.has_stray_read;
    if (!sources.empty()) continue;
    node.depth = std::max(node.depth, part.depth + 1);
    node.total_depth = std::max(node.total_depth, part.total_depth + 1);
  }
  if (node.tensor) {
    if (const std::optional<Definition>& read = node.tensor->node().definition) {
      node.total_depth = std::max(node.total_depth, read->body.node().total_depth + 1);
    }
  }
  if (node.total_depth > kMostTotalDepth) {
    fail(
        "with the tensors that it reads, an expression may be nested {} deep; build the "
        "computation in several parts",
        kMostTotalDepth);
  }
  if (node.depth > kMostExprDepth) {
    fail("an expression may be nested {} deep; use a reduction, or several computes",
         kMostExprDepth);
  }
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

Expr make_index(const Dim& index, const std::vector<Expr>& sources) {
  return make_expr({.kind = ExprKind::Index, .adapts = true, .index = index}, sources);
}

bool is_index(const Expr& x) { return x.node().kind == ExprKind::Index; }

// Arithmetic on indices stays a Dim, from which a schedule can tell what a loop reads.
std::optional<Dim> index_arithmetic(Op op, const std::vector<Expr>& operands) {
  if (operands.empty() || !std::ranges::all_of(operands, is_index)) return std::nullopt;
  const Dim& a = operands.front().node().index;
  const Dim& b = operands.back().node().index;
  if (operands.size() == 1) return op == Op::Neg ? std::optional(-a) : std::nullopt;
  if (operands.size() != 2) return std::nullopt;
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Min: return min(a, b);
    case Op::Max: return max(a, b);
    default: return std::nullopt;
  }
}

// The type in which the operands meet.
DType common_dtype(std::span<const Expr> operands) {
  const auto typed = std::ranges::find_if(operands, [](const Expr& x) { return !x.node().adapts; });
  if (typed != operands.end()) return arithmetic_dtype(typed->dtype());
  return std::ranges::all_of(operands, is_index) ? DType::I64 : DType::F32;
}

Expr adapted(const Expr& x, DType dtype) {
  if (!x.node().adapts) return is_short_float(x.dtype()) ? cast(x, DType::F32) : x;
  if (is_float(dtype)) return cast(x, dtype);
  if (!is_index(x)) {
    fail("the number {} meets {}; cast that to a float type", std::get<double>(x.node().number),
         info(dtype).numpy_name);
  }
  const Interval bounds = x.node().index.bounds();
  for (const int64_t end : {bounds.min, bounds.max}) {
    if (convert(end, dtype) != Scalar(end) || (end < 0 && is_unsigned(dtype))) {
      fail("{} does not fit {}; cast one of the operands", to_string(x.node().index),
           info(dtype).numpy_name);
    }
  }
  return dtype == DType::I64 ? x : cast(x, dtype);
}

void check_size(const Dim& size) {
  if (size.bounds().min < 0) fail("the size {} can be negative", to_string(size));
  for (const Symbol& symbol : size.symbols()) {
    if (symbol.serial != 0) fail("a size may not depend on the axis '{}'", symbol.name);
  }
}

// Refuses what is sure to fail when it runs: a read on every path, by a subscript that is linear.
void check_reads(const Expr& body, const std::string& name) {
  const auto check = [&](const ExprNode& read, size_t axis) {
    const ExprNode& subscript = read.operands[axis].node();
    if (subscript.kind != ExprKind::Index) return;
    for (const auto& [symbol, extent] : subscript.axes) {
      const std::optional<Dim> stride = stride_of(subscript.index, symbol);
      if (!stride || !stride->is_constant()) return;
    }
    const Span span = span_of(subscript.index, subscript.axes);
    const Dim& size = read.tensor->type().shape[axis];
    if (!provably_less(span.low, 0) && !provably_at_most(size, span.high)) return;
    fail(
        "'{}' reads '{}' from {} to {} along axis {}, whose size is {}; guard the read with "
        "if_then_else",
        name, read.tensor->name(), to_string(span.low), to_string(span.high), axis,
        to_string(size));
  };
  for_each_node(body, [&](const ExprNode& node) {
    for (size_t axis = 0; axis < node.may_stray.size(); ++axis) check(node, axis);
    return node.has_stray_read && (node.kind != ExprKind::Compute || node.op != Op::Select);
  });
}

Definition define(std::vector<Axis> axes, const Expr& element, const std::string& name) {
  Definition definition{.axes = std::move(axes), .body = element};
  if (const ExprNode& node = element.node(); node.kind == ExprKind::Reduce) {
    definition.reduce_axes = node.reduce_axes;
    definition.combiner = node.op;
    definition.body = node.operands[0];
  }
  Extents foreign = element.node().axes;
  bool is_empty = false;
  for (const auto& own : {definition.axes, definition.reduce_axes}) {
    for (const Axis& axis : own) {
      foreign.erase(axis.symbol());
      is_empty |= axis.extent() == 0;
    }
  }
  if (!foreign.empty()) {
    fail("'{}' uses the axis '{}', which it neither has nor reduces over", name,
         foreign.begin()->first.name);
  }
  if (!is_empty) check_reads(definition.body, name);
  return definition;
}

std::vector<Expr> as_integers(const Expr& a, const Expr& b) {
  const DType dtype = common_dtype(std::array{a, b});
  if (!is_integer(dtype)) fail("floor division is for integers, not {}", info(dtype).numpy_name);
  return {adapted(a, dtype), adapted(b, dtype)};
}

bool divides_as_index(const Expr& a, const Expr& divisor) {
  return is_index(a) && is_index(divisor) && divisor.node().index.bounds().min >= 0;
}

// Whether a division that rounds toward zero has rounded up.
Expr rounds_up(const Expr& a, const Expr& divisor) {
  const Expr rest = elementwise(Op::Rem, {a, divisor});
  return ((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0));
}

}  // namespace

Expr::Expr(const Dim& index) {
  ExprNode node{.kind = ExprKind::Index, .adapts = true, .index = index};
  for (const Symbol& symbol : index.symbols()) {
    if (symbol.serial != 0) node.axes[symbol] = Dim(symbol.range.max) + 1;
  }
  node_ = std::make_shared<const ExprNode>(std::move(node));
}

Expr::Expr(double value)
    : Expr(make_expr(
          {.kind = ExprKind::Number, .dtype = DType::F32, .adapts = true, .number = value})) {}

DType Expr::dtype() const { return node_->dtype; }

Axis::Axis(const std::string& name, const Dim& extent, bool reduces)
    : Axis(Symbol::fresh(name, {0, std::max<int64_t>(extent.bounds().max, 1) - 1}), extent,
           reduces) {}

Axis::Axis(Symbol symbol, const Dim& extent, bool reduces)
    : Expr(make_expr({.adapts = true, .index = symbol, .axes = {{symbol, extent}}})),
      symbol_(std::move(symbol)),
      extent_(extent),
      reduces_(reduces) {}

const std::string& Tensor::name() const { return node_->name; }
const TensorType& Tensor::type() const { return node_->type; }

Expr Tensor::at(const std::vector<Expr>& subscripts) const {
  const Shape& shape = type().shape;
  if (subscripts.size() != shape.size()) {
    fail("'{}' is {}, so it takes {} subscripts, not {}", name(), to_string(type()), shape.size(),
         subscripts.size());
  }
  ExprNode read{
      .kind = ExprKind::Read, .dtype = type().dtype, .operands = subscripts, .tensor = *this};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const ExprNode& subscript = subscripts[axis].node();
    if (!is_integer(subscript.dtype)) {
      fail("a subscript of '{}' is {}, and must be an integer", name(),
           info(subscript.dtype).numpy_name);
    }
    read.may_stray.push_back(subscript.kind != ExprKind::Index ||
                             !never_negative(subscript.index, subscript.axes) ||
                             !never_negative(shape[axis] - 1 - subscript.index, subscript.axes));
    read.has_stray_read |= read.may_stray.back();
  }
  return make_expr(std::move(read));
}

Tensor placeholder(const Shape& shape, DType dtype, const std::string& name) {
  std::ranges::for_each(shape, check_size);
  return Tensor(std::make_shared<const TensorNode>(TensorNode{name, {dtype, shape}}));
}

Tensor compute(const Shape& shape, const std::function<Expr(const std::vector<Axis>&)>& element,
               const std::string& name, const std::vector<std::string>& axis_names) {
  std::vector<Axis> axes;
  for (const Dim& size : shape) {
    check_size(size);
    const size_t i = axes.size();
    axes.emplace_back(i < axis_names.size() ? axis_names[i] : fmt::format("i{}", i), size, false);
  }
  const Expr body = element(axes);
  return Tensor(std::make_shared<const TensorNode>(
      TensorNode{name, {body.dtype(), shape}, define(std::move(axes), body, name)}));
}

Axis reduce_axis(const Dim& extent, const std::string& name) {
  check_size(extent);
  return {name, extent, true};
}

Expr reduce(Op combiner, const Expr& term, const std::vector<Axis>& axes) {
  if (combiner != Op::Add && combiner != Op::Mul && combiner != Op::Min && combiner != Op::Max) {
    fail("a reduction combines with add, mul, min or max, not {}", name_of(combiner));
  }
  for (const Axis& axis : axes) {
    if (!axis.reduces()) fail("cannot reduce over '{}', which is no reduce_axis", axis.name());
    if (std::ranges::count(axes, axis) > 1) fail("the axis '{}' is given twice", axis.name());
  }
  const DType dtype = arithmetic_dtype(term.dtype());
  return make_expr({.kind = ExprKind::Reduce,
                    .dtype = elementwise_dtype(combiner, std::array{dtype, dtype}, dtype),
                    .op = combiner,
                    .operands = {cast(term, dtype)},
                    .reduce_axes = axes});
}

Expr elementwise(Op op, std::vector<Expr> operands) {
  if (op == Op::Cast || op == Op::Bitcast || op == Op::Quantize || op == Op::Dequantize) {
    fail("a tensor expression cannot hold {}", name_of(op));
  }
  if (const auto index = index_arithmetic(op, operands)) return make_index(*index, operands);
  const std::span values = std::span(operands).subspan(op == Op::Select && !operands.empty());
  const DType common = common_dtype(values);
  for (Expr& value : values) value = adapted(value, common);
  std::vector<DType> dtypes(operands.size());
  std::ranges::transform(operands, dtypes.begin(), &Expr::dtype);
  return make_expr({.kind = ExprKind::Compute,
                    .dtype = elementwise_dtype(op, dtypes, common),
                    .op = op,
                    .operands = std::move(operands)});
}

Expr cast(const Expr& x, DType dtype) {
  const ExprNode& node = x.node();
  if (!node.adapts && node.dtype == dtype) return x;
  if (node.adapts && node.index.is_constant()) {
    const Scalar value = is_index(x) ? Scalar(node.index.constant()) : node.number;
    return make_expr({.kind = ExprKind::Number, .dtype = dtype, .number = convert(value, dtype)},
                     {x});
  }
  return make_expr({.kind = ExprKind::Compute, .dtype = dtype, .op = Op::Cast, .operands = {x}});
}

Expr floor_quotient(const Expr& a, const Expr& divisor) {
  if (divides_as_index(a, divisor)) {
    return make_index(floor_div(a.node().index, divisor.node().index), {a, divisor});
  }
  const std::vector<Expr> x = as_integers(a, divisor);
  return x[0] / x[1] - cast(rounds_up(x[0], x[1]), x[0].dtype());
}

Expr floor_remainder(const Expr& a, const Expr& divisor) {
  if (divides_as_index(a, divisor)) {
    return make_index(mod(a.node().index, divisor.node().index), {a, divisor});
  }
  const std::vector<Expr> x = as_integers(a, divisor);
  const Expr rest = elementwise(Op::Rem, x);
  return if_then_else(rounds_up(x[0], x[1]), rest + x[1], rest);
}

}  // namespace tenon::te
