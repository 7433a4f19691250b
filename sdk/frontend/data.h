// The values that a model's graph can name: tensors, sequences and optionals.
#pragma once

#include <variant>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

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

}  // namespace tenon::frontend
