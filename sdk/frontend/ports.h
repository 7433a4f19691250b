// A model's inputs and outputs, as its file declares them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tenon::frontend {

// A size, a name, or neither.
struct DimDef {
  std::optional<int64_t> size;
  std::string name;
};

// An input or an output of a graph.
struct PortDef {
  std::string name;
  // As NumPy names it, or "sequence" and the like for what is no tensor.
  std::string dtype;
  // None where the model does not give the rank.
  std::optional<std::vector<DimDef>> shape;
};

}  // namespace tenon::frontend
