// Settles the types of a model's inputs from what the user gave.
#pragma once

#include "tenon/ir/wire.h"
#include "tenon/sdk/frontend/ports.h"

namespace tenon::frontend {

struct Input {
  std::string name;
  TensorType type;
};

// The inputs in the model's order, bound ones included.
// Dims that remain open are an error, which lists them all.
std::vector<Input> resolve_inputs(const std::vector<PortDef>& declared,
                                  const wire::ImportRequest& request);

}  // namespace tenon::frontend
