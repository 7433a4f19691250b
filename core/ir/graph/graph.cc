#include "tenon/ir/graph.h"

#include <algorithm>
#include <set>

#include "tenon/abi/cancellation.h"
#include "tenon/ir/control.h"
#include "tenon/ir/type_rules.h"

namespace tenon {
namespace {

void add_symbols_of(const Node& node, std::set<Symbol>& found) {
  const auto collect = [&](const Shape& dims) {
    for (const Dim& dim : dims) {
      for (Symbol& symbol : dim.symbols()) found.insert(std::move(symbol));
    }
  };
  collect(node.type.shape);
  for (const auto& [name, dims] : node.attributes) collect(dims);
}

}  // namespace

const Shape& Node::dims(std::string_view name) const {
  const auto found = attributes.find(name);
  if (found == attributes.end()) fail("{} lacks the attribute '{}'", name_of(op), name);
  return found->second;
}

std::set<Symbol> Node::symbols() const {
  std::set<Symbol> found;
  add_symbols_of(*this, found);
  return found;
}

Ints Node::ints(std::string_view name) const { return to_ints(dims(name)); }

int64_t Node::integer(std::string_view name) const {
  const Shape& values = dims(name);
  if (values.size() != 1) fail("the attribute '{}' of {} must be one number", name, name_of(op));
  return values[0].constant();
}

Value Graph::add_input(std::string name, TensorType type) {
  const Value input = append({.op = Op::Input, .type = std::move(type), .origin = name});
  inputs_.push_back({std::move(name), input.id()});
  return input;
}

Value Graph::add_constant(Tensor tensor) {
  return append({.op = Op::Constant, .tensor = std::move(tensor)});
}

Value Graph::add(Node node) {
  if (node.op == Op::Input) fail("an input needs a name");
  return append(std::move(node));
}

Value Graph::append(Node node) {
  // Every importer and every pass comes by here often.
  check_cancellation();
  if (size() == kMaxNodes) {
    fail("the graph needs more than {} nodes, which is the limit; split the model, or use a loop",
         kMaxNodes);
  }
  for (const NodeId operand : node.operands) {
    if (operand >= size()) fail("{} uses %{} before it is defined", name_of(node.op), operand);
  }
  node.type = infer_type(*this, node);
  if (node.origin.empty()) node.origin = origin_;
  nodes_.push_back(std::move(node));
  return {*this, size() - 1};
}

void Graph::add_output(std::string name, NodeId node) {
  if (node >= size()) fail("the output '{}' is %{}, which is not defined", name, node);
  outputs_.push_back({std::move(name), node});
  output_nodes_.insert(node);
}

std::vector<Symbol> Graph::symbols() const {
  std::set<Symbol> found;
  for (const Node& node : nodes_) add_symbols_of(node, found);
  return {found.begin(), found.end()};
}

std::vector<std::vector<NodeId>> Graph::users() const {
  std::vector<std::vector<NodeId>> result(size());
  for (NodeId id = 0; id < size(); ++id) {
    for (const NodeId operand : nodes_[id].operands) result[operand].push_back(id);
  }
  return result;
}

std::vector<bool> Graph::live() const {
  std::vector<bool> result(size());
  for (const Port& output : outputs_) result[output.node] = true;
  const bool sets_dims = has_control_flow(*this);
  std::set<Symbol> used;
  for (NodeId id = size(); id-- > 0;) {
    for (const Symbol& symbol : symbols_set_by(nodes_[id])) {
      if (used.contains(symbol)) result[id] = true;
    }
    const Node& node = nodes_[id];
    if (node.op == Op::Require) result[id] = node.operands.empty() || result[node.operands[0]];
    if (!result[id]) continue;
    if (sets_dims) add_symbols_of(node, used);
    for (const NodeId operand : node.operands) result[operand] = true;
  }
  return result;
}

}  // namespace tenon
