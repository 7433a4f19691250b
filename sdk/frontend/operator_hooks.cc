#include "tenon/sdk/frontend/operator_hooks.h"

#include <algorithm>

#include "tenon/ir/control.h"
#include "tenon/ir/rewrite.h"

namespace tenon::frontend {
namespace {

abi::Value encode_number(Scalar number) {
  if (const auto* integer = std::get_if<int64_t>(&number)) return abi::Value::integer(*integer);
  return abi::Value::real(std::get<double>(number));
}

abi::Value encode_attribute(const Composite::Attribute& attribute) {
  if (const auto* text = std::get_if<std::string>(&attribute)) return abi::Value::text(*text);
  std::vector<abi::Value> items;
  if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute)) {
    for (const std::string& text : *texts) items.push_back(abi::Value::text(text));
    return abi::Value::list(std::move(items));
  }
  const auto& tensor = std::get<Tensor>(attribute);
  const bool holds_numbers = tensor.dtype() == DType::I64 || tensor.dtype() == DType::F64;
  if (holds_numbers && tensor.shape().empty()) return encode_number(tensor.at(0));
  if (holds_numbers && tensor.shape().size() == 1) {
    for (int64_t i = 0; i < tensor.size(); ++i) items.push_back(encode_number(tensor.at(i)));
    return abi::Value::list(std::move(items));
  }
  return wire::encode_tensor(tensor);
}

Composite::Attribute decode_default(const abi::Value& value) {
  if (value.raw().kind == TENON_VALUE_BYTES) return std::string(value.as_bytes());
  if (value.raw().kind == TENON_VALUE_REAL) return Tensor::scalar(DType::F64, value.raw().as.real);
  return Tensor::scalar(DType::I64, value.as_integer());
}

// Copies the answer into `graph`, where its nodes take the current origin.
std::vector<Value> splice_answer(Graph& graph, const Graph& answer,
                                 const std::vector<Value>& inputs) {
  const auto has_type = [&](const Graph::Port& port, Value input) {
    return answer[port.node].type == input.type();
  };
  if (!std::ranges::equal(answer.inputs(), inputs, has_type)) {
    bug("the plugin that defines it answered with a graph of other inputs");
  }
  std::vector<Value> values(answer.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[answer.inputs()[i].node] = inputs[i];
  const std::vector<bool> is_live = answer.live();
  for (NodeId id = 0; id < answer.size(); ++id) {
    Node node = answer[id];
    if (node.op == Op::Input || !is_live[id]) continue;
    node.origin.clear();
    std::vector<Value> operands;
    for (const NodeId operand : node.operands) operands.push_back(values[operand]);
    values[id] = clone(graph, node, operands);
  }
  std::vector<Value> results;
  for (const Graph::Port& output : answer.outputs()) results.push_back(values[output.node]);
  return results;
}

}  // namespace

std::vector<abi::Value> hook_arguments(const OperatorUse& use) {
  Graph operands;
  for (const auto& [position, given] : use.operands) {
    const std::string name = std::to_string(position);
    const Value operand = given.op() == Op::Constant ? operands.add_constant(given.node().tensor)
                                                     : operands.add_input(name, given.type());
    operands.add_output(name, operand.id());
  }
  std::vector<abi::Value> attributes;
  for (const auto& [name, attribute] : use.attributes) {
    attributes.push_back(abi::Value::list({abi::Value::text(name), encode_attribute(attribute)}));
  }
  return {wire::encode(operands), abi::Value::list(std::move(attributes))};
}

std::vector<Value> add_operator(Graph& graph, const OperatorUse& use, const abi::Value& reply) {
  const Graph answer = wire::decode_graph(reply);
  Composite composite{use.name, use.attributes};
  for (size_t i = 0; reply.size() > 2 && i < reply[2].size(); ++i) {
    composite.attributes.emplace(reply[2][i][0].as_bytes(), decode_default(reply[2][i][1]));
  }
  std::vector<Value> operands;
  std::vector<Scalar> positions;
  // The answer's inputs, in the graph and in the body. It holds the weights itself.
  std::vector<Value> given;
  std::vector<Value> parameters;
  for (const auto& [position, operand] : use.operands) {
    operands.push_back(operand);
    positions.emplace_back(static_cast<int64_t>(position));
    const Value parameter = composite.body.add_input(std::to_string(position), operand.type());
    if (operand.op() == Op::Constant) continue;
    given.push_back(operand);
    parameters.push_back(parameter);
  }
  if (given.empty() || has_control_flow(answer)) return splice_answer(graph, answer, given);

  if (use.operands.rbegin()->first + 1 != operands.size()) {
    composite.attributes["operand-positions"] =
        Tensor::of(DType::I64, {std::ssize(positions)}, positions);
  }
  for (const Value result : splice_answer(composite.body, answer, parameters)) {
    composite.body.add_output(std::to_string(composite.body.outputs().size()), result.id());
  }
  return add_composite(graph, std::move(composite), operands);
}

std::vector<Value> expand_by_hook(Graph& graph, const OperatorUse& use, const abi::Value& hook) {
  const auto function = reinterpret_cast<TenonFunction>(const_cast<void*>(hook[1].as_pointer()));
  const auto closure = const_cast<void*>(hook[2].as_pointer());
  return add_operator(graph, use,
                      abi::call(std::bind_front(function, closure), hook_arguments(use)));
}

}  // namespace tenon::frontend
