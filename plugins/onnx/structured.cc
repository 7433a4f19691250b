#include "structured.h"

#include <algorithm>

namespace tenon::onnx {

Data StructuredCall::inputs_from(size_t first) const {
  Data data;
  for (size_t index = first; index < inputs.size(); ++index) data.push_back(input(index));
  return data;
}

Datum StructuredCall::input(size_t index) const {
  call.ignore_input(index);
  return index < inputs.size() ? inputs[index] : Datum();
}

StructuredFunction find_structured_operator(std::string_view type) {
  for (const auto family : {control_operators(), map_operators(), sequence_operators()}) {
    const auto found = std::ranges::find(family, type, &StructuredOperator::type);
    if (found != family.end()) return found->import;
  }
  return nullptr;
}

}  // namespace tenon::onnx
