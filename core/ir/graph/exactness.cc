#include "tenon/ir/exactness.h"

#include <algorithm>
#include <cmath>

namespace tenon {
namespace {

// Zeros say nothing, since pruning and dead channels leave them in trained filters too.
bool is_designed_filter(const Tensor& weights, int64_t filter) {
  constexpr double kFinestFraction = 256;
  constexpr int64_t kMostMagnitudes = 9;
  std::vector<double> magnitudes;
  int64_t count = 0;
  bool are_short = true;
  for (int64_t at = filter; at < weights.size(); at += weights.shape().back()) {
    const double magnitude = std::abs(std::get<double>(weights.at(at)));
    if (magnitude == 0) continue;
    ++count;
    are_short &= std::floor(magnitude * kFinestFraction) == magnitude * kFinestFraction;
    if (std::ssize(magnitudes) > kMostMagnitudes) {
      if (!are_short) return false;
    } else if (std::ranges::count(magnitudes, magnitude) == 0) {
      magnitudes.push_back(magnitude);
    }
  }
  return count > 0 && (are_short || std::ssize(magnitudes) <= std::min(kMostMagnitudes, count / 2));
}

bool multiplies_by_trained_weights(const Graph& graph, const Node& node) {
  if (node.op != Op::Conv && node.op != Op::MatMul) return false;
  const Node& weights = graph[node.operands[1]];
  return weights.op == Op::Constant && !has_designed_filter(weights.tensor);
}

}  // namespace

bool is_step(const Graph& graph, const Node& node) {
  if (node.operands.empty() || !is_float(graph[node.operands[0]].type.dtype)) return false;
  return !is_float(node.type.dtype) || node.op == Op::Floor || node.op == Op::Ceil ||
         node.op == Op::Round || node.op == Op::Rem || node.op == Op::Bitcast;
}

bool has_designed_filter(const Tensor& weights) {
  if (!is_float(weights.dtype())) return true;
  for (int64_t filter = 0; filter < weights.shape().back(); ++filter) {
    if (is_designed_filter(weights, filter)) return true;
  }
  return false;
}

std::vector<double> largest_of_each_filter(const Tensor& weights) {
  std::vector<double> largest(weights.shape().back());
  visit_dtype(weights.dtype(), [&]<typename T>(T) {
    const auto larger = [](double a, T b) { return std::max(a, std::abs(static_cast<double>(b))); };
    for (auto rest = weights.elements<T>(); !rest.empty(); rest = rest.subspan(largest.size())) {
      std::transform(largest.begin(), largest.end(), rest.begin(), largest.begin(), larger);
    }
  });
  return largest;
}

std::vector<bool> reaches_a_step(const Graph& graph) {
  std::vector<bool> reaches(graph.size());
  for (NodeId id = graph.size(); id-- > 0;) {
    const Node& node = graph[id];
    // These hide what becomes of their operands.
    const bool is_opaque = class_of(node.op) == OpClass::Control || node.kernel || node.composite;
    if (is_opaque || is_step(graph, node) ||
        (reaches[id] && !multiplies_by_trained_weights(graph, node))) {
      for (const NodeId operand : node.operands) reaches[operand] = true;
    }
  }
  return reaches;
}

}  // namespace tenon
