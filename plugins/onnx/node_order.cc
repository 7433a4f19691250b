#include "node_order.h"

#include <unordered_map>

namespace tenon::onnx {
namespace {

// With the names that its subgraphs take from outside.
std::vector<std::string_view> names_read_by(const NodeDef& node) {
  std::vector<std::string_view> names(node.inputs.begin(), node.inputs.end());
  for (const GraphDef* graph : subgraphs_of(node)) {
    std::set<std::string_view> outer;
    for (const PortDef& output : graph->outputs) outer.insert(output.name);
    for (const NodeDef& inner : graph->nodes) {
      for (const std::string_view name : names_read_by(inner)) outer.insert(name);
    }
    for (const NodeDef& inner : graph->nodes) {
      for (const std::string& name : inner.outputs) outer.erase(name);
    }
    for (const PortDef& input : graph->inputs) outer.erase(input.name);
    for (const auto& [name, weight] : graph->initializers) outer.erase(name);
    names.insert(names.end(), outer.begin(), outer.end());
  }
  return names;
}

}  // namespace

void sort_nodes(GraphDef& graph) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) producers.emplace(name, i);
  }
  producers.erase("");
  std::vector<size_t> order;
  std::vector<bool> is_met(graph.nodes.size());
  // Each with whether its producers are in the order.
  std::vector<std::pair<size_t, bool>> stack;
  for (size_t i = graph.nodes.size(); i-- > 0;) stack.emplace_back(i, false);
  while (!stack.empty()) {
    const auto [index, is_ready] = stack.back();
    stack.pop_back();
    if (is_ready) order.push_back(index);
    if (is_met[index]) continue;
    is_met[index] = true;
    stack.emplace_back(index, true);
    for (const std::string_view name : names_read_by(graph.nodes[index])) {
      if (const auto found = producers.find(name); found != producers.end())
        stack.emplace_back(found->second, false);
    }
  }
  std::vector<NodeDef> sorted;
  for (const size_t index : order) sorted.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(sorted);
}

}  // namespace tenon::onnx
