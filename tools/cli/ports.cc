#include "ports.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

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
    std::string dtype = port.at("dtype");
    if (port.contains("key_dtype"))
      dtype = fmt::format("map of {} to {}", port.at("key_dtype").get<std::string>(), dtype);
    if (port.contains("sequence")) dtype.insert(0, "sequence of ");
    if (port.contains("optional")) dtype.insert(0, "optional ");
    parsed.push_back(
        {port.at("name"), dtype, describe_shape(port.at("shape")), port.at("dtype") != dtype});
  }
  return parsed;
}

std::vector<Port> parse_input_ports(std::string_view description) {
  const Json model = parse_json(description);
  std::vector<Port> ports = parse_ports(model.at("inputs"));
  for (Port& port : parse_ports(model.value("optional_inputs", Json::array())))
    ports.emplace_back(std::move(port)).is_loose = true;
  return ports;
}

}  // namespace tenon::cli
