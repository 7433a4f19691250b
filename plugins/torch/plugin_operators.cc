#include "plugin_operators.h"

#include <algorithm>

#include "tenon/sdk/frontend/operator_hooks.h"

namespace tenon::torch {
namespace {

std::string without_overload(const NodeDef& node) {
  return node.target.substr(0, node.target.rfind('.'));
}

Composite::Attribute read_attribute(Call& call, Key key) {
  const Argument& argument = call.argument(key);
  const auto is_real = [](const Argument& number) {
    return std::holds_alternative<double>(number.number);
  };
  if (argument.kind == Argument::Kind::Text) return argument.text;
  if (argument.kind != Argument::Kind::List) {
    return is_real(argument) ? Tensor::scalar(DType::F64, argument.number)
                             : Tensor::scalar(DType::I64, call.integer(key));
  }
  return std::ranges::any_of(argument.items, is_real) ? vector_of(DType::F64, call.reals(key))
                                                      : vector_of(DType::I64, call.integers(key));
}

}  // namespace

PluginOperators::PluginOperators(const abi::Value& hooks) {
  for (size_t i = 0; i < hooks.size(); ++i) hooks_.emplace(hooks[i][0].as_bytes(), hooks[i]);
}

bool PluginOperators::defines(const NodeDef& node) const {
  return hooks_.contains(without_overload(node));
}

std::vector<Value> PluginOperators::add(Call& call) const {
  OperatorUse use{.name = without_overload(call.node())};
  size_t position = 0;
  for (int i = 0; i < std::ssize(call.node().arguments); ++i) {
    const auto& [name, argument] = call.node().arguments[i];
    const Argument& first = argument.items.empty() ? argument : argument.items[0];
    if (first.kind == Argument::Kind::Tensor) {
      for (const Value operand : call.tensors(i)) use.operands[position++] = operand;
    } else if (call.has(i)) {
      use.attributes[name] = read_attribute(call, i);
    } else {
      ++position;
    }
  }
  return expand_by_hook(call.graph(), use, hooks_.at(use.name));
}

}  // namespace tenon::torch
