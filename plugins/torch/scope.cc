#include "scope.h"

#include <algorithm>

#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::torch {
namespace {

Shape without_ones(Shape shape) {
  std::erase(shape, Dim(1));
  return shape;
}

}  // namespace

TensorType Scope::type_of(const std::string& tensor) const {
  const TensorDef& declared = definition_.tensor(tensor);
  TensorType type{declared.dtype(), symbols_.as_shape(declared.sizes)};
  if (declared.is_complex) type.shape.emplace_back(2);
  return type;
}

Value Scope::conform(const std::string& tensor, Value value) {
  const std::vector<Formula>& sizes = definition_.tensor(tensor).sizes;
  for (size_t axis = 0; axis < std::min(sizes.size(), value.shape().size()); ++axis) {
    if (symbols_.is_free_symbol(sizes[axis])) symbols_.bind(sizes[axis].head, value.shape()[axis]);
  }
  const auto [dtype, shape] = type_of(tensor);
  value = cast(value, dtype);
  if (value.rank() == std::ssize(shape)) return respelled(value, shape);
  // An operator may leave it to the declaration which axes of size 1 stay.
  return reshape(respelled(reshape(value, without_ones(value.shape())), without_ones(shape)),
                 shape);
}

void Scope::define(const Argument& name, Value value) {
  if (name.kind == Argument::Kind::Tensor) {
    define(name.text, Alias(conform(name.text, value), definition_.tensor(name.text)));
  } else if (name.kind == Argument::Kind::Symbolic) {
    // A bool that data decide is declared as the equality of a symbol to 1.
    const std::set<std::string> free = symbols_.free_symbols(definition_.number(name.text).formula);
    if (free.size() == 1) symbols_.bind(*free.begin(), reshape(value, {}));
  }
}

Alias& Scope::alias(const std::string& tensor) {
  const auto found = tensors_.find(tensor);
  if (found == tensors_.end())
    fail("'{}' is not an input or the result of an earlier node", tensor);
  return found->second;
}

Value Scope::value_of(const Argument& argument, Graph& graph) {
  switch (argument.kind) {
    case Argument::Kind::Tensor: return alias(argument.text).value();
    case Argument::Kind::Symbolic: {
      const NumberDef& number = definition_.number(argument.text);
      return cast(symbols_.as_value(number.formula), number.dtype);
    }
    case Argument::Kind::Number: return symbols_.as_value({.number = argument.number});
    case Argument::Kind::Bool:
      return graph.add_constant(Tensor::scalar(DType::Bool, argument.number));
    default: fail("it needs a tensor or a real number");
  }
}

}  // namespace tenon::torch
