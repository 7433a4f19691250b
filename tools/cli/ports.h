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
  // A model's input that is a sequence, an optional or a map, or that has a default. It takes any
  // arrays named NAME or NAME.PART.
  bool is_loose = false;
};

// From [{"name", "dtype", "shape"}].
std::vector<Port> parse_ports(const Json& ports);

// The inputs in a model's description, with those that have defaults.
std::vector<Port> parse_input_ports(std::string_view description);

}  // namespace tenon::cli
