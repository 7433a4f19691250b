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
  // Of its tensors' elements, as NumPy or ml_dtypes names it, or "string".
  std::string dtype;
  // None where the model does not give the rank.
  std::optional<std::vector<DimDef>> shape;
  // What holds the tensors, from the outside in. A map has the type of its keys.
  bool is_optional = false;
  bool is_sequence = false;
  std::string key_dtype;
};

}  // namespace tenon::frontend
