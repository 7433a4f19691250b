#include "plugin_operators.h"

#include "tenon/sdk/frontend/operator_hooks.h"

namespace tenon::onnx {
namespace {

std::optional<Composite::Attribute> typed(const Attribute& attribute) {
  const auto vector = [](DType dtype, const auto& numbers) {
    return Tensor::of(dtype, {std::ssize(numbers)}, {numbers.begin(), numbers.end()});
  };
  if (const auto* integer = std::get_if<int64_t>(&attribute))
    return Tensor::scalar(DType::I64, *integer);
  if (const auto* real = std::get_if<double>(&attribute)) return Tensor::scalar(DType::F64, *real);
  if (const auto* text = std::get_if<std::string>(&attribute)) return *text;
  if (const auto* integers = std::get_if<Ints>(&attribute)) return vector(DType::I64, *integers);
  if (const auto* reals = std::get_if<std::vector<double>>(&attribute))
    return vector(DType::F64, *reals);
  if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute)) return *texts;
  const auto* tensor = std::get_if<LazyTensor>(&attribute);
  if (tensor != nullptr && tensor->contents.dtype.empty()) return tensor->read();
  return std::nullopt;
}

std::vector<Value> expand_by_hook(const abi::Value& hook, const NodeDef& node, Call& call) {
  frontend::OperatorUse use{.name = node.type};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (call.has_input(i)) use.operands[i] = call.input(i);
  }
  // A subgraph stays unread, and so is refused.
  for (const auto& [name, attribute] : node.attributes) {
    if (std::optional<Composite::Attribute> value = typed(attribute)) {
      use.attributes[name] = std::move(*value);
      call.ignore(name);
    }
  }
  return frontend::expand_by_hook(call.graph(), use, hook);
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
