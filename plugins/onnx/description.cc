#include "description.h"

#include <nlohmann/json.hpp>

#include "importer.h"
#include "tenon/sdk/frontend/language_model.h"

namespace tenon::onnx {
namespace {

using Json = nlohmann::json;

Json describe_port(const PortDef& port) {
  Json shape;
  if (port.shape) {
    shape = Json::array();
    for (const DimDef& dim : *port.shape) {
      shape.push_back(dim.size ? Json(*dim.size) : Json(dim.name.empty() ? "?" : dim.name));
    }
  }
  Json described{{"name", port.name}, {"dtype", port.dtype}, {"shape", shape}};
  if (port.is_optional) described["optional"] = true;
  if (port.is_sequence) described["sequence"] = true;
  if (!port.key_dtype.empty()) described["key_dtype"] = port.key_dtype;
  return described;
}

struct Census {
  std::map<std::string, int64_t> operators;
  int64_t subgraphs = 0;

  void add(const GraphDef& graph) {
    for (const NodeDef& node : graph.nodes) {
      ++operators[node.type];
      for (const GraphDef* subgraph : subgraphs_of(node)) {
        ++subgraphs;
        add(*subgraph);
      }
    }
  }
};

}  // namespace

std::string describe(const Model& model, const PluginOperators& foreign, bool is_decoder) {
  Census census;
  census.add(model.graph);
  Json described{{"opset", model.opset},
                 {"operators", census.operators},
                 {"subgraphs", census.subgraphs},
                 {"external_data", model.data_locations},
                 {"metadata", model.metadata}};
  described["metadata"]["version"] = model.version;
  described["metadata"]["custom_metadata_map"] = model.properties;
  for (const char* list : {"inputs", "optional_inputs", "outputs", "unsupported"})
    described[list] = Json::array();
  for (const PortDef& input : model.graph.inputs) {
    const bool has_default = model.graph.initializers.contains(input.name);
    described[has_default ? "optional_inputs" : "inputs"].push_back(describe_port(input));
    if (input.dtype == kString || input.key_dtype == kString)
      described["texts"] = model.texts.all();
  }
  for (const PortDef& output : model.graph.outputs)
    described["outputs"].push_back(describe_port(output));
  for (const auto& [type, count] : census.operators) {
    if (!is_supported(type, foreign)) described["unsupported"].push_back(type);
  }
  if (is_decoder) described.update(Json::parse(frontend::describe_language_ports()));
  return described.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tenon::onnx
