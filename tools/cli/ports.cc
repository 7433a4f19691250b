#include "ports.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace tenon::cli {
namespace {

std::string describe_shape(const Json& shape) {
  if (shape.is_null()) return "any shape";
  std::vector<std::string> dims;
  for (const Json& dim : shape) {
    dims.push_back(dim.is_string() ? dim.get<std::string>() : to_text(dim));
  }
  return fmt::format("[{}]", fmt::join(dims, ", "));
}

}  // namespace

std::vector<Port> parse_ports(const Json& ports) {
  std::vector<Port> parsed;
  for (const Json& port : ports) {
    parsed.push_back({port.at("name"), port.at("dtype"), describe_shape(port.at("shape"))});
  }
  return parsed;
}

std::vector<Port> parse_input_ports(std::string_view description) {
  return parse_ports(parse_json(description).at("inputs"));
}

}  // namespace tenon::cli
