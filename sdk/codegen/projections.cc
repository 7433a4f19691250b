#include "tenon/sdk/projections.h"

#include <map>

#include "tenon/ir/evaluate.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"

namespace tenon::sdk {
namespace {

// source * weights + bias.
struct Projection {
  NodeId product = 0;
  NodeId result = 0;
  NodeId source = 0;
  Tensor weights;
  std::optional<Tensor> bias;
};

// The one of which `id` is a view.
std::optional<Projection> find_projection(const Graph& graph, NodeId id,
                                          const std::vector<std::vector<NodeId>>& users) {
  while (graph[id].op == Op::Reshape || graph[id].op == Op::Transpose) id = graph[id].operands[0];
  const auto is_constant = [&](NodeId node, size_t rank) {
    return graph[node].op == Op::Constant && graph[node].type.shape.size() == rank;
  };
  Projection found{.product = id, .result = id};
  if (graph[id].op == Op::Add) {
    found.product = graph[id].operands[0];
    NodeId bias = graph[id].operands[1];
    if (!is_constant(bias, 1)) std::swap(found.product, bias);
    if (!is_constant(bias, 1)) return std::nullopt;
    found.bias = graph[bias].tensor;
    if (users[found.product].size() > 1 || graph.is_output(found.product)) return std::nullopt;
  }
  const Node& product = graph[found.product];
  if (product.op != Op::MatMul || !is_constant(product.operands[1], 2)) return std::nullopt;
  found.source = product.operands[0];
  found.weights = graph[product.operands[1]].tensor;
  if (found.bias && found.bias->size() != found.weights.shape()[1]) return std::nullopt;
  return found;
}

Tensor side_by_side(const std::vector<Tensor>& tensors) {
  Graph graph;
  std::vector<Value> parts;
  for (const Tensor& tensor : tensors) parts.push_back(graph.add_constant(tensor));
  return evaluate_node(graph, concat(parts, parts[0].rank() - 1).node(), tensors);
}

Value project(Value source, const std::vector<Projection>& projections) {
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
  for (const Projection& projection : projections) {
    weights.push_back(projection.weights);
    // Adding a negative zero changes nothing.
    const int64_t columns = projection.weights.shape()[1];
    biases.push_back(projection.bias.value_or(
        Tensor::of(source.dtype(), {columns}, std::vector<Scalar>(columns, -0.0))));
  }
  Graph& graph = source.graph();
  return matmul(source, graph.add_constant(side_by_side(weights))) +
         graph.add_constant(side_by_side(biases));
}

}  // namespace

Graph merge_projections(const Graph& graph) {
  struct Member {
    size_t family = 0;
    int64_t first_column = 0;
  };
  std::vector<std::vector<Projection>> families;
  std::map<NodeId, Member> members;
  const auto users = graph.users();
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::Attention) continue;
    std::map<NodeId, std::map<NodeId, Projection>> by_source;
    for (const NodeId operand : std::span(graph[id].operands).first(3)) {
      const auto found = find_projection(graph, operand, users);
      if (found && !members.contains(found->result))
        by_source[found->source][found->result] = *found;
    }
    for (const auto& [source, siblings] : by_source) {
      if (siblings.size() < 2) continue;
      std::vector<Projection>& family = families.emplace_back();
      int64_t columns = 0;
      for (const auto& [result, projection] : siblings) {
        members[result] = {families.size() - 1, columns};
        columns += projection.weights.shape()[1];
        family.push_back(projection);
      }
    }
  }

  std::map<size_t, Value> merged;
  return rewrite(graph, [&](Value copy, NodeId original) {
    const auto member = members.find(original);
    if (member == members.end()) return copy;
    const auto [family, first_column] = member->second;
    if (!merged.contains(family)) {
      const Value product =
          copy.op() == Op::MatMul ? copy : copy.operand(copy.operand(0).op() == Op::MatMul ? 0 : 1);
      copy.graph().set_origin(product.node().origin);
      merged[family] = project(product.operand(0), families[family]);
    }
    return slice_axis(merged[family], copy.rank() - 1, first_column, copy.shape().back());
  });
}

}  // namespace tenon::sdk
