#include "tenon/recipe/layers.h"

#include <algorithm>
#include <cmath>

#include "tenon/driver/optimize.h"
#include "tenon/ir/control.h"
#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"
#include "tenon/sdk/program_builder.h"

namespace tenon::recipe {
namespace {

NodeId weights_node(const Node& node) { return node.operands[node.op == Op::Gather ? 0 : 1]; }

// Positions' encodings are tables too, but of numbers that must stay precise.
bool starts_with_sinusoid(const Tensor& table) {
  const auto at = [&](int64_t row) { return std::get<double>(table.at(row * table.shape()[1])); };
  double misfit = 0;
  double size = 0;
  for (int64_t i = 1; i < 8; ++i) {
    misfit += std::abs(((at(i - 1) + at(i + 1)) * at(i + 1)) - ((at(i) + at(i + 2)) * at(i)));
    size += at(i) * at(i);
  }
  return misfit < 0.02 * size;
}

bool is_embedding(const Node& gather, const Node& table) {
  constexpr int64_t kLeastRows = 256;
  constexpr int64_t kLeastWidth = 32;
  const Ints& shape = table.tensor.shape();
  return table.op == Op::Constant && shape.size() == 2 && gather.integer("axis") == 0 &&
         shape[0] >= kLeastRows && shape[1] >= kLeastWidth && !starts_with_sinusoid(table.tensor);
}

bool has_finite_elements(const Tensor& tensor) {
  bool is_finite = true;
  visit_dtype(tensor.dtype(), [&]<typename T>(T) {
    is_finite = std::ranges::all_of(tensor.elements<T>(),
                                    [](T x) { return std::isfinite(static_cast<float>(x)); });
  });
  return is_finite;
}

std::optional<Layer::Kind> kind_of(const Graph& graph, const Node& node) {
  if ((node.op != Op::MatMul && node.op != Op::Conv && node.op != Op::Gather) ||
      arithmetic_dtype(node.type.dtype) != DType::F32) {
    return std::nullopt;
  }
  const Node& weights = graph[weights_node(node)];
  if (!sdk::is_constant_view(graph, weights_node(node)) || weights.type.bytes() == 0)
    return std::nullopt;
  if (node.op == Op::Conv) return Layer::Kind::Conv;
  if (node.op == Op::Gather)
    return is_embedding(node, weights) ? std::optional(Layer::Kind::Table) : std::nullopt;
  const Shape& shape = weights.type.shape;
  if (element_count(shape) != second_last(shape) * shape.back()) return std::nullopt;
  return Layer::Kind::MatMul;
}

}  // namespace

Weights::Weights(const Graph& graph, const Layer& layer) : groups(layer.groups) {
  Graph scratch;
  tensor_ = sdk::value_of_constant_view(graph, weights_node(graph[layer.node]));
  const auto apply = [&](Value result) {
    if (result.op() != Op::Constant) tensor_ = evaluate_node(scratch, result.node(), {tensor_});
  };
  apply(widen(scratch.add_constant(tensor_)));
  if (layer.kind == Layer::Kind::Table) apply(transpose_matrix(scratch.add_constant(tensor_)));
  columns = tensor_.shape().back();
  depth = second_last(tensor_.shape());
  taps = tensor_.size() / columns / depth;
}

Graph prepare(Graph graph, const std::vector<std::vector<driver::Target>>& variants) {
  std::vector<driver::Target> targets;
  for (const auto& own : variants) targets.insert(targets.end(), own.begin(), own.end());
  return driver::optimize(std::move(graph), targets, {});
}

std::vector<Layer> find_layers(const Graph& prepared) {
  const std::vector<NodeId> ends = scope_ends(prepared);
  std::vector<Layer> layers;
  std::map<std::string, int> uses;
  for (NodeId id = 0; id < prepared.size(); ++id) {
    const Node& node = prepared[id];
    const std::optional<Layer::Kind> kind = kind_of(prepared, node);
    if (!kind) continue;
    Layer layer{node.origin.empty() ? std::string(name_of(node.op)) : node.origin, id, *kind,
                node.op == Op::Conv ? node.integer("groups") : 1, ends[id] != prepared.size()};
    if (!has_finite_elements(prepared[constant_of(prepared, layer)].tensor)) continue;
    while (const int earlier = uses[layer.name]++) layer.name += fmt::format("#{}", earlier + 1);
    layers.push_back(std::move(layer));
  }
  return layers;
}

NodeId constant_of(const Graph& graph, const Layer& layer) {
  NodeId id = weights_node(graph[layer.node]);
  while (graph[id].op != Op::Constant) id = graph[id].operands[0];
  return id;
}

}  // namespace tenon::recipe
