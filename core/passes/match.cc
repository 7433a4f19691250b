#include "tenon/passes/match.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "tenon/ir/rewrite.h"

namespace tenon {
namespace {

template <typename T>
double largest_magnitude_of(std::span<const T> elements) {
  double largest = 0;
  for (const T held : elements) {
    const auto element = static_cast<double>(held);
    if (std::abs(element) <= largest) continue;
    if (std::isnan(element)) return std::numeric_limits<double>::infinity();
    largest = std::abs(element);
  }
  return largest;
}

}  // namespace

void Uses::add(Value value, int64_t count) {
  counts_.resize(value.graph().size());
  counts_[value.id()] += count;
}

bool Uses::at_most(Value value, int64_t count) const {
  return value.id() >= counts_.size() || counts_[value.id()] <= count;
}

std::vector<int64_t> count_uses(const Graph& graph) {
  std::vector<int64_t> counts(graph.size());
  for (const Graph::Port& output : graph.outputs()) ++counts[output.node];
  const std::vector<bool> live = graph.live();
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    for (const NodeId operand : graph[id].operands) ++counts[operand];
  }
  return counts;
}

Graph rewrite_matches(const Graph& graph,
                      const std::function<std::optional<Value>(Value, const Uses&)>& rule,
                      const std::vector<bool>& kept) {
  const std::vector<int64_t> counts = count_uses(graph);
  Uses uses;
  return rewrite(graph, [&](Value copy, NodeId original) {
    const bool is_kept = !kept.empty() && kept[original];
    const Value result = is_kept ? copy : rule(copy, uses).value_or(copy);
    uses.add(result, counts[original]);
    return result;
  });
}

std::optional<Scalar> uniform_element(const Node& node) {
  if (node.op != Op::Constant || node.tensor.size() == 0) return std::nullopt;
  // Each element equals the next.
  const std::span<const std::byte> bytes = node.tensor.bytes();
  const size_t width = size_of(node.type.dtype);
  if (std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) != 0) {
    return std::nullopt;
  }
  return node.tensor.at(0);
}

std::optional<double> uniform_float(const Node& node) {
  if (!is_float(node.type.dtype)) return std::nullopt;
  const std::optional<Scalar> element = uniform_element(node);
  if (!element || !std::isfinite(std::get<double>(*element))) return std::nullopt;
  return std::get<double>(*element);
}

bool is_uniformly(Value value, double number) {
  const std::optional<Scalar> element = uniform_element(value.node());
  return element && convert(*element, DType::F64) == Scalar(number);
}

double largest_magnitude(const Tensor& tensor) {
  return visit_dtype(tensor.dtype(),
                     [&]<typename T>(T) { return largest_magnitude_of(tensor.elements<T>()); });
}

bool rounds_from(double constant, double exact, DType dtype) {
  const double epsilon = visit_dtype(
      dtype, []<typename T>(T) { return static_cast<double>(std::numeric_limits<T>::epsilon()); });
  return std::abs(constant - exact) <= 2 * epsilon * std::abs(exact);
}

std::vector<std::pair<Value, Value>> operand_orders(Value value, Op op) {
  if (value.op() != op) return {};
  return {{value.operand(0), value.operand(1)}, {value.operand(1), value.operand(0)}};
}

std::optional<std::pair<Value, Value>> as_quotient(Value value) {
  if (!is_float(value.dtype())) return std::nullopt;
  if (value.op() == Op::Div) return std::pair(value.operand(0), value.operand(1));
  for (const auto& [dividend, reciprocal] : operand_orders(value, Op::Mul)) {
    if (reciprocal.op() == Op::Div && is_uniformly(reciprocal.operand(0), 1) &&
        reciprocal.shape() == reciprocal.operand(1).shape()) {
      return std::pair(dividend, reciprocal.operand(1));
    }
  }
  return std::nullopt;
}

std::optional<Scaled> as_scaled(Value value) {
  if (value.op() == Op::Div && value.operand(0).shape() == value.shape()) {
    const std::optional<double> divisor = uniform_float(value.operand(1).node());
    if (divisor && std::isnormal(*divisor)) return Scaled{value.operand(0), 1 / *divisor};
  }
  for (const auto& [operand, other] : operand_orders(value, Op::Mul)) {
    const std::optional<double> factor = uniform_float(other.node());
    if (factor && operand.shape() == value.shape()) return Scaled{operand, *factor};
  }
  return std::nullopt;
}

}  // namespace tenon
