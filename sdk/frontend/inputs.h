// Settles the types of a model's inputs from what the user gave.
#pragma once

#include "tenon/ir/wire.h"
#include "tenon/sdk/frontend/ports.h"

namespace tenon::frontend {

struct Input {
  std::string name;
  TensorType type;
};

// The inputs in the model's order, bound ones included. An axis that the request does not settle
// gets an open dim of its own, whatever its name. An unknown rank is an error.
std::vector<Input> resolve_inputs(const std::vector<PortDef>& declared,
                                  const wire::ImportRequest& request);

}  // namespace tenon::frontend
