// The operators that have subgraphs, or that take or give more than tensors.
#pragma once

#include <variant>

#include "operators/operators.h"

namespace tenon::onnx {

// A sequence whose length is known while compiling.
using List = std::vector<Value>;

// A sequence of any length whose items have one shape, stacked along a first axis.
struct Rows {
  Value tensor;
};

// What a name in a graph stands for. An optional is its element, or else the monostate.
using Datum = std::variant<std::monostate, Value, List, Rows>;
using Data = std::vector<Datum>;

// Anything else is an error.
Value as_tensor(const Datum& datum);
// Stacks a sequence, which must have an item.
Value as_rows(const Datum& sequence);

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
std::span<const StructuredOperator> sequence_operators();

}  // namespace tenon::onnx
