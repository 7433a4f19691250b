#include "decoder_folder.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "files.h"
#include "tenon/support/foreign_files.h"

namespace tenon::onnx {
namespace {

class FolderReader {
  using Json = nlohmann::json;

 public:
  explicit FolderReader(std::filesystem::path folder) : folder_(std::move(folder)) {}

  DecoderFolder read() && {
    const Json genai = read_json("genai_config.json");
    const Json config = genai.empty() ? read_json("config.json") : genai.at("model");
    if (config.empty()) {
      fail(
          "{} is a folder, but not a language model's: it has no genai_config.json or config.json; "
          "give the .onnx file itself",
          folder_.string());
    }
    const Json decoder = config.value("decoder", config);
    result_.model = find_model(decoder.value("filename", "model.onnx"));
    for (const char* key : {"n_positions", "max_position_embeddings", "context_length"})
      result_.context = config.value(key, result_.context);
    if (result_.context == 0)
      fail("the config in {} gives no context length; add max_position_embeddings",
           folder_.string());
    result_.head_size = decoder.value("head_size", int64_t{0});
    result_.language =
        describe_language(config).dump(-1, ' ', false, Json::error_handler_t::replace);
    return std::move(result_);
  }

 private:
  std::string find_model(const std::filesystem::path& name) const {
    if (name != name.filename())
      fail("the model's file '{}' must lie in {} itself", name.string(), folder_.string());
    // Repositories keep theirs in a folder of its own.
    const std::filesystem::path nested = folder_ / "onnx" / name;
    return !exists(folder_ / name) && exists(nested) ? nested : folder_ / name;
  }

  Json describe_language(const Json& config) {
    Json language{{"stop_tokens", Json::array()}};
    for (const Json& source : {config, read_json("generation_config.json")}) {
      for (const Json& token : source.value("eos_token_id", Json()))
        language["stop_tokens"].push_back(token);
    }
    if (auto tokenizer = read_text("tokenizer.json")) language["tokenizer"] = std::move(*tokenizer);
    const Json settings = read_json("tokenizer_config.json");
    for (const char* key : {"bos_token", "eos_token", "chat_template"}) {
      if (settings.contains(key)) language[key] = settings[key];
    }
    if (auto text = read_text("chat_template.jinja")) language["chat_template"] = std::move(*text);
    return language;
  }

  std::optional<std::string> read_text(const char* name) {
    constexpr uint64_t kMostBytes = uint64_t{256} << 20;
    if (!exists(folder_ / name)) return std::nullopt;
    const RegularFile file(result_.files.emplace_back(folder_ / name));
    if (file.size() > kMostBytes)
      fail("{} is over the limit of {} MiB; download it again", file.path(), kMostBytes >> 20);
    const SharedBytes bytes = read_part(file, 0, file.size());
    refuse_lfs_pointer(file.path(), bytes.view);
    return std::string(bytes.view.substr(bytes.view.starts_with("\xef\xbb\xbf") ? 3 : 0));
  }

  // Empty if there is no such file.
  Json read_json(const char* name) {
    constexpr int kMostDepth = 64;
    const std::string path = folder_ / name;
    const auto limit_depth = [&](int depth, Json::parse_event_t, const Json&) {
      if (depth > kMostDepth)
        fail("{} is nested over {} deep; download it again", path, kMostDepth);
      return true;
    };
    try {
      return Json::parse(read_text(name).value_or("{}"), limit_depth);
    } catch (const Json::parse_error& error) {
      fail("{} is not valid JSON: {}", path, error.what());
    }
  }

  std::filesystem::path folder_;
  DecoderFolder result_;
};

}  // namespace

std::optional<DecoderFolder> read_decoder_folder(const std::string& path) {
  if (std::error_code error; !std::filesystem::is_directory(path, error)) return std::nullopt;
  try {
    return FolderReader(path).read();
  } catch (const nlohmann::json::exception& error) {
    fail("a config file in {} is not as its exporter writes it ({}); export the model again", path,
         error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    fail("cannot read {}: {}", error.path1().string(), error.code().message());
  }
}

}  // namespace tenon::onnx
