// The plugin's entry point.
#include <nlohmann/json.hpp>

#include "importer.h"
#include "tenon/abi/cancellation.h"

namespace tenon::onnx {
namespace {

using Json = nlohmann::json;

Json describe(const PortDef& port) {
  Json shape;
  if (port.shape) {
    shape = Json::array();
    for (const DimDef& dim : *port.shape) {
      shape.push_back(dim.size ? Json(*dim.size) : Json(dim.name.empty() ? "?" : dim.name));
    }
  }
  return {{"name", port.name}, {"dtype", port.dtype}, {"shape", shape}};
}

std::string describe(const Model& model) {
  Json inputs = Json::array();
  Json optional_inputs = Json::array();
  for (const PortDef& input : model.graph.inputs) {
    (model.graph.initializers.contains(input.name) ? optional_inputs : inputs)
        .push_back(describe(input));
  }
  Json outputs = Json::array();
  for (const PortDef& output : model.graph.outputs) outputs.push_back(describe(output));
  std::map<std::string, int64_t> operators;
  for (const NodeDef& node : model.graph.nodes) ++operators[node.type];
  const Json description{{"inputs", inputs},     {"optional_inputs", optional_inputs},
                         {"outputs", outputs},   {"operators", operators},
                         {"opset", model.opset}, {"external_data", model.data_locations}};
  return description.dump(-1, ' ', false, Json::error_handler_t::replace);
}

abi::Value answer(const abi::Value& arguments) {
  const wire::ImportRequest request = wire::decode_import_request(arguments[0]);
  const Model model = read_model(request.path);
  if (request.describe) return abi::Value::text(describe(model));
  PluginOperators foreign;
  if (arguments.size() > 1) foreign = read_plugin_operators(arguments[1]);
  return cancellable(request.cancellation,
                     [&] { return wire::encode(import_model(model, request, foreign)); });
}

}  // namespace
}  // namespace tenon::onnx

TENON_HOOK(onnx_import) { return tenon::onnx::answer(arguments); }
