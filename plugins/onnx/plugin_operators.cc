#include "plugin_operators.h"

#include "tenon/ir/rewrite.h"
#include "tenon/ir/wire.h"

namespace tenon::onnx {
namespace {

std::optional<abi::Value> attribute_as_value(const Attribute& attribute) {
  const auto list = [](const auto& numbers) {
    std::vector<abi::Value> items;
    for (const auto number : numbers) items.push_back(*attribute_as_value(number));
    return abi::Value::list(std::move(items));
  };
  if (const auto* integer = std::get_if<int64_t>(&attribute)) return abi::Value::integer(*integer);
  if (const auto* real = std::get_if<double>(&attribute)) {
    return abi::Value({.kind = TENON_VALUE_REAL, .as = {.real = *real}}, nullptr);
  }
  if (const auto* text = std::get_if<std::string>(&attribute)) return abi::Value::text(*text);
  if (const auto* integers = std::get_if<Ints>(&attribute)) return list(*integers);
  if (const auto* reals = std::get_if<std::vector<double>>(&attribute)) return list(*reals);
  return std::nullopt;
}

// Copies the hook's answer into the model's graph, where its nodes take the current origin.
std::vector<Value> splice(const Graph& answer, const std::vector<Value>& inputs, Graph& graph) {
  const auto has_type = [&](const Graph::Port& port, Value input) {
    return answer[port.node].type == input.type();
  };
  if (!std::ranges::equal(answer.inputs(), inputs, has_type)) {
    bug("the plugin that defines it answered with a graph of other inputs");
  }
  std::vector<Value> values(answer.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[answer.inputs()[i].node] = inputs[i];
  for (NodeId id = 0; id < answer.size(); ++id) {
    Node node = answer[id];
    if (node.op == Op::Input) continue;
    node.origin.clear();
    std::vector<Value> operands;
    for (const NodeId operand : node.operands) operands.push_back(values[operand]);
    values[id] = clone(graph, node, operands);
  }
  std::vector<Value> results;
  for (const Graph::Port& output : answer.outputs()) results.push_back(values[output.node]);
  return results;
}

std::vector<Value> expand_by_hook(const abi::Value& hook, const NodeDef& node, Call& call) {
  Graph operands;
  std::vector<Value> inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!call.has_input(i)) continue;
    const Value given = call.input(i);
    const bool is_weight = given.op() == Op::Constant;
    if (!is_weight) inputs.push_back(given);
    const Value operand = is_weight ? operands.add_constant(given.node().tensor)
                                    : operands.add_input(std::to_string(i), given.type());
    operands.add_output(std::to_string(i), operand.id());
  }
  // An attribute of another kind stays unread, and so is refused.
  std::vector<abi::Value> attributes;
  for (const auto& [name, attribute] : node.attributes) {
    if (const std::optional<abi::Value> value = attribute_as_value(attribute)) {
      attributes.push_back(abi::Value::list({abi::Value::text(name), *value}));
      call.ignore(name);
    }
  }

  const auto function = reinterpret_cast<TenonFunction>(const_cast<void*>(hook[1].as_pointer()));
  const abi::Value answer =
      abi::call(std::bind_front(function, const_cast<void*>(hook[2].as_pointer())),
                {wire::encode(operands), abi::Value::list(std::move(attributes))});
  return splice(wire::decode_graph(answer), inputs, call.graph());
}

}  // namespace

PluginOperators read_plugin_operators(const abi::Value& hooks) {
  PluginOperators operators;
  for (size_t i = 0; i < hooks.size(); ++i) {
    operators.emplace(hooks[i][0].as_bytes(), std::bind_front(expand_by_hook, hooks[i]));
  }
  return operators;
}

}  // namespace tenon::onnx
