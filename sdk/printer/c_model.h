// A whole model as the statements of one C function, over memory that is planned beforehand.
#pragma once

#include "tenon/sdk/printer/c_kernels.h"

namespace tenon::sdk::c {

struct Model {
  struct Port {
    std::string identifier;
    // The model's own, which may hold anything.
    std::string name;
    TensorType type;
    bool is_input = false;
    bool is_used = false;
    // Among the graph's inputs, or its outputs.
    size_t index = 0;
  };
  struct Size {
    // Of an int32_t.
    std::string identifier;
    Symbol symbol;
  };
  struct Weights {
    std::string identifier;
    // Flat, in the type that kernels read.
    Tensor elements;
  };
  // C lets declared memory be used as one type only, so each type has a workspace of its own.
  struct Workspace {
    std::string identifier;
    DType dtype = DType::F32;
    int64_t elements = 0;
  };

  // The inputs come first.
  std::vector<Port> ports;
  std::vector<Size> sizes;
  std::vector<Weights> weights;
  std::vector<Workspace> workspaces;
  // Lines that call the kernels, with all those identifiers. They may set the uint32_t `fault`.
  std::string calls;
};

// The kernels must have been scheduled with the pass kUpdateInPlace disabled, since no step copies.
// The calls write `workspace_prefix` before each workspace's identifier.
Model lay_out_model(const Graph& graph, const Kernels& kernels, std::string_view workspace_prefix);

// Leaves nothing that could end a comment, splice a line or form a trigraph, nor a line longer than
// C promises to take.
std::string comment(std::string_view text);

// The target's attribute `prefix`, which must be an identifier.
std::string prefix_of(const wire::Target& target);

}  // namespace tenon::sdk::c
