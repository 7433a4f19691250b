#include "tenon/ir/composite.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/control.h"

namespace tenon {
namespace {

template <typename Kind>
const Kind& attribute_of(const Composite& composite, std::string_view name, const char* kind) {
  const auto found = composite.attributes.find(name);
  if (found == composite.attributes.end() || !std::holds_alternative<Kind>(found->second)) {
    fail("{} has no attribute '{}' that is {}", composite.name, name, kind);
  }
  return std::get<Kind>(found->second);
}

template <typename Number>
Number number_of(const Composite& composite, std::string_view name, const char* kind) {
  const auto& tensor = attribute_of<Tensor>(composite, name, kind);
  if (tensor.size() != 1 || !std::holds_alternative<Number>(tensor.at(0))) {
    fail("the attribute '{}' of {} is not {}", name, composite.name, kind);
  }
  return std::get<Number>(tensor.at(0));
}

}  // namespace

int64_t Composite::integer(std::string_view attribute) const {
  return number_of<int64_t>(*this, attribute, "an integer");
}
double Composite::real(std::string_view attribute) const {
  return number_of<double>(*this, attribute, "a float");
}
const Tensor& Composite::tensor(std::string_view attribute) const {
  return attribute_of<Tensor>(*this, attribute, "a tensor");
}
const std::string& Composite::text(std::string_view attribute) const {
  return attribute_of<std::string>(*this, attribute, "a string");
}
const std::vector<std::string>& Composite::texts(std::string_view attribute) const {
  return attribute_of<std::vector<std::string>>(*this, attribute, "a list of strings");
}

std::vector<Value> add_composite(Graph& graph, Composite composite,
                                 const std::vector<Value>& operands) {
  Node node{.op = Op::Composite,
            .composite = std::make_shared<const Composite>(std::move(composite))};
  for (const Value operand : operands) node.operands.push_back(operand.id());
  std::vector<Value> results;
  while (results.size() < node.composite->body.outputs().size()) {
    node.attributes["result"] = {std::ssize(results)};
    results.push_back(graph.add(node));
  }
  return results;
}

const Composite* as_composite(const Node& node, std::string_view name) {
  return node.composite && node.composite->name == name ? node.composite.get() : nullptr;
}

int version_of(const Node& node) {
  constexpr int kVersionOfOpenDims = 2;
  const auto has_open_dims = [](const auto& attribute) { return is_open(attribute.second); };
  const bool uses_open_dims =
      is_open(node.type.shape) || std::ranges::any_of(node.attributes, has_open_dims);
  return std::max({version_of(node.op), uses_open_dims ? kVersionOfOpenDims : 1,
                   node.composite ? version_of(node.composite->body) : 1});
}

int version_of(const Graph& graph, const Node& node) {
  int version = version_of(node);
  for (const NodeId operand : node.operands)
    version = std::max(version, version_of(Node{.type = graph[operand].type}));
  return version;
}

int version_of(const Graph& graph) {
  int version = 1;
  for (NodeId id = 0; id < graph.size(); ++id) version = std::max(version, version_of(graph[id]));
  return version;
}

TensorType infer_composite_type(const Graph& graph, const Node& node) {
  if (!node.composite) fail("the node holds no composite");
  const Graph& body = node.composite->body;
  const auto fits = [&](const Graph::Port& input, NodeId operand) {
    return body[input.node].type == graph[operand].type;
  };
  const int64_t result = node.integer("result");
  if (!std::ranges::equal(body.inputs(), node.operands, fits) || result < 0 ||
      result >= std::ssize(body.outputs()) || has_control_flow(body)) {
    fail("the body of {} must take its operands, give result {}, and have no control flow",
         node.composite->name, result);
  }
  return body[body.outputs()[result].node].type;
}

}  // namespace tenon
