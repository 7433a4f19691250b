#include <algorithm>
#include <cmath>
#include <limits>

#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/passes/match.h"
#include "tenon/passes/passes.h"

namespace tenon {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
// Covers the error of any target's arithmetic in one operation, and in a sum of any length, since
// an addition errs by no more than its term.
constexpr double kSlack = 2;

bool is_nan_check(const Node& node) {
  return node.op == Op::Equal && node.operands[0] == node.operands[1];
}

// For each node, a bound on the magnitude of its elements, whatever the inputs are. A finite bound
// also says that none is NaN.
class Magnitudes {
 public:
  // Covers the nodes before `end`.
  Magnitudes(const Graph& graph, NodeId end) : graph_(graph) {
    for (NodeId id = 0; id < end; ++id) {
      const DType dtype = graph[id].type.dtype;
      bounds_.push_back(is_float(dtype) ? rounded(bound_of(graph[id]), dtype)
                                        : std::ldexp(1.0, dtype == DType::Bool ? 0 : 64));
    }
  }

  bool is_finite(NodeId id) const { return std::isfinite(bounds_[id]); }

 private:
  // Rounding keeps order, so the least float plus a small score is still finite.
  static double rounded(double bound, DType dtype) {
    return std::get<double>(convert(bound, dtype));
  }

  static double sum_of(const Dim& count, double term) {
    return kSlack * static_cast<double>(count.bounds().max) * term;
  }

  // Of the magnitudes along the last axis. A softmax keeps that small, however long the axis is.
  double row_sum(NodeId id) const {
    const Node& node = graph_[id];
    const Shape& shape = node.type.shape;
    const auto keeps_rows = [&](size_t index) {
      const Shape& from = graph_[node.operands[index]].type.shape;
      return !from.empty() && from.back() == shape.back();
    };
    if (node.op == Op::Softmax && node.integer("axis") + 1 == std::ssize(shape)) {
      // Each addition to the divisor may lose an ulp of it.
      return kSlack + sum_of(shape.back(), std::numeric_limits<float>::epsilon());
    }
    if (node.op == Op::Reshape && keeps_rows(0)) return row_sum(node.operands[0]);
    if (node.op == Op::Select) {
      for (const size_t kept : {1, 2}) {
        if (bounds_[node.operands[3 - kept]] == 0 && keeps_rows(kept))
          return row_sum(node.operands[kept]);
      }
    }
    return sum_of(shape.back(), bounds_[id]);
  }

  double layer_norm_bound(const Node& node) const {
    const Dim& count = node.type.shape.back();
    const double centred = kSlack * 2 * bounds_[node.operands[0]];
    const double squares = sum_of(count, std::max(centred * centred, 1.0));
    const double epsilon = uniform_float(graph_[node.operands[1]]).value_or(0);
    if (epsilon < std::numeric_limits<float>::min() ||
        !std::isfinite(rounded(squares + epsilon, node.type.dtype))) {
      return kUnbounded;
    }
    return kSlack * std::sqrt(static_cast<double>(count.bounds().max));
  }

  double bound_of(const Node& node) const {
    if (node.op == Op::Constant) return largest_magnitude(node.tensor);
    double largest = 0;
    for (const NodeId operand : node.operands) {
      if (!is_finite(operand)) return kUnbounded;
      if (is_float(graph_[operand].type.dtype)) largest = std::max(largest, bounds_[operand]);
    }
    if (class_of(node.op) == OpClass::Movement) return largest;
    const auto operand = [&](size_t index) { return bounds_[node.operands[index]]; };
    switch (node.op) {
      case Op::Neg:
      case Op::Abs:
      case Op::Min:
      case Op::Max:
      case Op::Select: return largest;
      case Op::Cast: return operand(0);
      case Op::Add:
      case Op::Sub: return operand(0) + operand(1);
      case Op::Mul: return kSlack * operand(0) * operand(1);
      case Op::Div: {
        const double divisor = uniform_float(graph_[node.operands[1]]).value_or(0);
        return divisor == 0 ? kUnbounded : kSlack * operand(0) / std::abs(divisor);
      }
      case Op::Tanh:
      case Op::Erf:
      case Op::Softmax: return kSlack;
      case Op::Gelu: return kSlack * operand(0);
      case Op::LayerNorm: return layer_norm_bound(node);
      case Op::MatMul: return kSlack * row_sum(node.operands[0]) * operand(1);
      default: return kUnbounded;
    }
  }

  const Graph& graph_;
  std::vector<double> bounds_;
};

}  // namespace

Graph remove_nan_checks(const Graph& graph) {
  // Bounding reads the weights, so it stops at the last check.
  NodeId end = graph.size();
  while (end > 0 && !is_nan_check(graph[end - 1])) --end;
  const Magnitudes magnitudes(graph, end);
  return rewrite(graph, [&](Value value, NodeId original) {
    const Node& node = graph[original];
    if (!is_nan_check(node) || !magnitudes.is_finite(node.operands[0])) return value;
    return broadcast(scalar_like(value, int64_t{1}), value.shape());
  });
}

}  // namespace tenon
