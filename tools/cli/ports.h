// The inputs and outputs that a model or an artifact declares.
#pragma once

#include <string>
#include <vector>

#include "json.h"

namespace tenon::cli {

struct Port {
  std::string name;
  // By NumPy's name. A model may declare one that Tenon lacks.
  std::string dtype;
  // Such as "[1, seq, 384]".
  std::string shape;
};

// From [{"name", "dtype", "shape"}].
std::vector<Port> parse_ports(const Json& ports);

// The inputs in a model's description.
std::vector<Port> parse_input_ports(std::string_view description);

}  // namespace tenon::cli
