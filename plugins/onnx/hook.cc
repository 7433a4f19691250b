// The plugin's entry point.
#include "description.h"
#include "importer.h"
#include "tenon/abi/cancellation.h"

namespace tenon::onnx {
namespace {

abi::Value answer(const abi::Value& arguments) {
  const wire::ImportRequest request = wire::decode_import_request(arguments[0]);
  const std::optional<DecoderFolder> folder = read_decoder_folder(request.path);
  const Model model = read_model(folder ? folder->model : request.path);
  PluginOperators foreign;
  if (arguments.size() > 1) foreign = read_plugin_operators(arguments[1]);
  if (request.describe) return abi::Value::text(describe(model, foreign, folder.has_value()));
  return cancellable(request.cancellation, [&] {
    return wire::encode(folder ? import_decoder(model, *folder, request, foreign)
                               : import_model(model, request, foreign));
  });
}

}  // namespace
}  // namespace tenon::onnx

TENON_HOOK(onnx_import) { return tenon::onnx::answer(arguments); }
