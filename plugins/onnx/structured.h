// The operators that have subgraphs, or that take or give more than tensors.
#pragma once

#include "operators/operators.h"
#include "tenon/sdk/frontend/data.h"

namespace tenon::onnx {

// A Call has only the inputs that are tensors.
struct StructuredCall {
  Call& call;
  // One that is left out is the monostate.
  Data inputs;
  // Adds a subgraph's nodes, given its inputs, and returns its outputs.
  std::function<Data(const GraphDef&, const Data&)> import;

  // Those from `first` on.
  Data inputs_from(size_t first) const;
  Datum input(size_t index) const;
};

using StructuredFunction = Data (*)(const StructuredCall&);

struct StructuredOperator {
  std::string_view type;
  StructuredFunction import;
};

// Null for any other operator.
StructuredFunction find_structured_operator(std::string_view type);

std::span<const StructuredOperator> control_operators();
std::span<const StructuredOperator> map_operators();
std::span<const StructuredOperator> sequence_operators();

}  // namespace tenon::onnx
