// The plugin's entry point.
#include "decoder.h"
#include "tenon/abi/cancellation.h"
#include "tenon/sdk/frontend/language_model.h"
#include "weights.h"

namespace tenon::gguf {
namespace {

// In place of operators, it counts the tensors of each type.
std::string describe(const Model& model) {
  Json described = Json::parse(frontend::describe_language_ports());
  described["operators"] = Json::object();
  described["unsupported"] = Json::array();
  for (const auto& [name, record] : model.header().tensors) {
    const std::string type = type_name(record.type);
    Json& count = described["operators"][type];
    if (count.is_null() && !is_supported(record.type)) described["unsupported"].push_back(type);
    count = count.is_null() ? 1 : count.get<int64_t>() + 1;
  }
  for (const auto& [key, value] : model.header().keys) {
    if (!value.is_array()) described["metadata"][key] = value;
  }
  return described.dump(-1, ' ', false, Json::error_handler_t::replace);
}

abi::Value answer(const wire::ImportRequest& request) {
  const Model model(request.path);
  if (request.describe) return abi::Value::text(describe(model));
  return cancellable(request.cancellation,
                     [&] { return wire::encode(import_decoder(model, request)); });
}

}  // namespace
}  // namespace tenon::gguf

TENON_HOOK(gguf_import) {
  return tenon::gguf::answer(tenon::wire::decode_import_request(arguments[0]));
}
