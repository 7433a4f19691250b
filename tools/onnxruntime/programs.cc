#include "programs.h"

#include <dlfcn.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "tenon/compile/compile.h"
#include "tenon/support/memory_file.h"
#include "tenon/support/read_file.h"

namespace tenon::provider {
namespace {

using Json = nlohmann::json;

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string context_options(const std::string& config) {
  Json options{{"search", "."}};
  if (!config.empty()) options["config"] = config;
  return text_of(options);
}

// The size and the date, which copies of one installation share.
Json stamp_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return nullptr;
  return {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

// A version number does not tell apart two builds.
Json stamps_of_compiler(const abi::Context& context) {
  Dl_info own{};
  dladdr(&ort, &own);
  Json stamps{{own.dli_fname, stamp_of(own.dli_fname)}};
  for (const Json& plugin : Json::parse(context.plugins())) {
    const std::string manifest = plugin.at("folder").get<std::string>() + "/plugin.toml";
    stamps[manifest] = {plugin.at("available"), stamp_of(manifest)};
    for (const Json& library : plugin.at("libraries"))
      stamps[library.at("path").get<std::string>()] = stamp_of(library.at("path"));
  }
  return stamps;
}

// The default target is this CPU, and machines may share a home folder.
std::string processor() {
  std::ifstream lines("/proc/cpuinfo");
  std::string kept;
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    for (const char* name : {"model name", "flags", "CPU part", "Features"}) {
      if (line.starts_with(name)) kept += line;
    }
  }
  return kept;
}

// An entry is a line of JSON with the stamps of the files that the compile read, and the artifact.
std::optional<std::string_view> current_artifact(std::string_view entry) {
  const size_t end = entry.find('\n');
  const Json stamps = Json::parse(entry.substr(0, end));
  for (const auto& [path, stamp] : stamps.items()) {
    if (stamp_of(path) != stamp) return std::nullopt;
  }
  return entry.substr(end + 1);
}

}  // namespace

Programs::Programs(const std::string& config, std::string target)
    : context_(context_options(config)), target_(std::move(target)) {
  compiler::check_targets(context_, {.target = target_});
}

std::set<std::string> Programs::unsupported_operators(const WrittenModel& model) const {
  const MemoryFile file("model.onnx");
  write_file(file.path(), model.bytes);
  return Json::parse(compiler::describe_model(context_, file.path())).at("unsupported");
}

sdk::CacheEntry Programs::entry_of(const WrittenModel& model) const {
  Json config = Json::parse(context_.config());
  Json& settings = config.at("settings");
  const uint64_t megabytes = settings.value("cache-megabytes", sdk::kDefaultCacheMegabytes);
  for (const char* irrelevant : {"cache-dir", "cache-megabytes", "runtime"})
    settings.erase(irrelevant);
  Json weights;
  for (const auto& [name, tensor] : model.weights) {
    const XXH128_hash_t hash = XXH3_128bits(tensor.bytes().data(), tensor.bytes().size());
    weights[name] = {tensor.shape(), hash.high64, hash.low64};
  }
  const Json key{weights,
                 settings,
                 config.at("untrusted").at("file"),
                 target_,
                 stamps_of_compiler(context_),
                 processor()};
  return {config.at("cache_dir"), "onnxruntime", {model.bytes, text_of(key)}, megabytes};
}

abi::Model Programs::load(const WrittenModel& model, bool is_cacheable,
                          std::vector<std::string>& warnings) const {
  constexpr const char* kInPlace = R"({"mmap": true})";
  const sdk::CacheEntry entry = is_cacheable ? entry_of(model) : sdk::CacheEntry("", "", {});
  const MemoryFile artifact;
  const std::optional<std::string> kept = entry.read();
  if (const auto bytes = kept ? current_artifact(*kept) : std::nullopt) {
    write_file(artifact.path(), *bytes);
    return {context_, artifact.path(), kInPlace};
  }
  const MemoryFile file("model.onnx");
  write_file(file.path(), model.bytes);
  const compiler::Summary summary =
      compiler::compile_model(context_, {.path = file.path(), .bound = model.weights},
                              artifact.path(), {.target = target_});
  warnings.insert(warnings.end(), summary.warnings.begin(), summary.warnings.end());
  abi::Model loaded(context_, artifact.path(), kInPlace);
  if (!is_cacheable) return loaded;
  Json stamps = Json::object();
  for (const std::string& path : summary.files) {
    if (path != file.path()) stamps[path] = stamp_of(path);
  }
  entry.write(text_of(stamps) + '\n' + read_to_end(artifact.path()));
  return loaded;
}

}  // namespace tenon::provider
