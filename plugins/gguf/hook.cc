// The plugin's entry point.
#include "decoder.h"
#include "tenon/abi/cancellation.h"
#include "weights.h"

namespace tenon::gguf {
namespace {

// In place of operators, it counts the tensors of each type.
std::string describe(const Model& model) {
  const auto port = [](const char* name, const char* dtype, Json shape) {
    return Json{{"name", name}, {"dtype", dtype}, {"shape", std::move(shape)}};
  };
  const auto embedding = model.header().tensors.find("token_embd.weight");
  const Json words = embedding == model.header().tensors.end() ? Json("vocabulary")
                                                               : Json(embedding->second.shape[0]);
  Json described{
      {"inputs",
       {port("tokens", "int64", Json::array({"tokens"})),
        port("rows", "int64", Json::array({"rows"}))}},
      {"outputs", Json::array({port("logits", "float32", Json::array({"rows", words}))})},
      {"operators", Json::object()},
      {"unsupported", Json::array()}};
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
