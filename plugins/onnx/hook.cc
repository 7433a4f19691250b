// The plugin's entry point.
#include "description.h"
#include "importer.h"
#include "tenon/abi/cancellation.h"

namespace tenon::onnx {
namespace {

abi::Value answer(const abi::Value& arguments) {
  const wire::ImportRequest request = wire::decode_import_request(arguments[0]);
  const Model model = read_model(request.path);
  PluginOperators foreign;
  if (arguments.size() > 1) foreign = read_plugin_operators(arguments[1]);
  if (request.describe) return abi::Value::text(describe(model, foreign));
  return cancellable(request.cancellation,
                     [&] { return wire::encode(import_model(model, request, foreign)); });
}

}  // namespace
}  // namespace tenon::onnx

TENON_HOOK(onnx_import) { return tenon::onnx::answer(arguments); }
