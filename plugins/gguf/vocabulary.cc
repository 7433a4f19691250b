#include "vocabulary.h"

namespace tenon::gguf {

std::string describe_language(const Model& model) {
  constexpr std::string_view kPrefix = "tokenizer.ggml.";
  Json vocabulary{{"name", model.text("general.name", "")}};
  for (const auto& [key, value] : model.header().keys) {
    if (key.starts_with(kPrefix)) vocabulary[key.substr(kPrefix.size())] = value;
  }
  Json language{{"stop_tokens", Json::array()}, {"gguf", std::move(vocabulary)}};
  for (const char* role : {"eos", "eot", "eom"}) {
    const int64_t token = model.integer(fmt::format("{}{}_token_id", kPrefix, role), -1);
    if (token != -1) language["stop_tokens"].push_back(token);
  }
  if (model.find("tokenizer.chat_template") != nullptr)
    language["chat_template"] = model.text("tokenizer.chat_template");
  return language.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tenon::gguf
