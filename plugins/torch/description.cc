#include "description.h"

#include <nlohmann/json.hpp>

#include "importer.h"
#include "inputs.h"

namespace tenon::torch {
namespace {

nlohmann::json describe_port(const PortDef& port) {
  nlohmann::json shape = nlohmann::json::array();
  for (const DimDef& dim : *port.shape) {
    shape.push_back(dim.size ? nlohmann::json(*dim.size)
                             : nlohmann::json(dim.name.empty() ? "?" : dim.name));
  }
  return {{"name", port.name}, {"dtype", port.dtype}, {"shape", shape}};
}

}  // namespace

std::string describe(const Program& program, const PluginOperators& foreign) {
  const Refusals refusals = find_refusals(program, foreign);
  std::map<std::string, int64_t> counts;
  std::set<std::string> unsupported;
  int64_t subgraphs = 0;
  for_each_node(program.graph, [&](const NodeDef& node) {
    ++counts[node.target];
    if (!is_supported(node, foreign)) unsupported.insert(node.target);
    for (const auto& [name, argument] : node.arguments) subgraphs += argument.graph ? 1 : 0;
  });
  for (const NodeDef& node : program.graph.nodes) {
    if (refusals.contains(node.name)) unsupported.insert(node.target);
  }
  nlohmann::json described{{"operators", counts},
                           {"unsupported", unsupported},
                           {"refusals", refusals},
                           {"subgraphs", subgraphs},
                           {"metadata", {{"torch_version", program.torch_version}}}};
  for (const char* list : {"inputs", "outputs", "external_data"})
    described[list] = nlohmann::json::array();
  for (const Argument& input : program.inputs)
    described["inputs"].push_back(describe_port(port_of(program.graph, input.text, input)));
  for (const auto& [name, output] : program.outputs)
    described["outputs"].push_back(describe_port(port_of(program.graph, name, output)));
  return described.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace tenon::torch
