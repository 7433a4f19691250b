#include "tenon/runtime/config.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <sstream>

#include "tenon/runtime/config_schema.h"
#include "tenon/runtime/config_trust.h"
#include "tenon/runtime/locations.h"
#include "tenon/runtime/registry.h"
#include "tenon/support/paths.h"

namespace tenon::runtime {
namespace {

namespace fs = std::filesystem;
using platform::environment;
using platform::is_privileged;

constexpr const char* kPluginPath = "/plugins/path";
constexpr const char* kCacheDir = "/cache-dir";

bool is_within(const std::string& pointer, const Pointer& where) {
  return (pointer + "/").starts_with(where.to_string() + "/");
}

void erase(Document& document, const Pointer& where) {
  if (!document.root.contains(where)) return;
  document.root.at(where.parent_pointer()).erase(where.back());
  std::erase_if(document.origins, [&](const auto& entry) { return is_within(entry.first, where); });
}

// Tables merge, and all else replaces.
void merge(Document& merged, const Document& layer, const Pointer& table) {
  for (const Pointer& where : layer.members(table)) {
    const Json& value = layer.root.at(where);
    if (value.is_object() && merged.root.contains(where) && merged.root.at(where).is_object()) {
      merged.origins[where.to_string()] = layer.origin(where);
      merge(merged, layer, where);
      continue;
    }
    erase(merged, where);
    merged.root[where] = value;
    for (const auto& entry : layer.origins) {
      if (is_within(entry.first, where)) merged.origins.insert(entry);
    }
  }
}

// The first plugin of a name wins, so a later layer's folders go before the earlier ones.
void extend_plugin_path(Document& layer, const Document& merged) {
  const Pointer where(kPluginPath);
  Json& paths = layer.root.at(where);
  const Json earlier = merged.root.value(where, Json::array());
  for (size_t i = 0; i < earlier.size(); ++i) {
    layer.origins[(where / paths.size()).to_string()] = merged.origin(where / i);
    paths.push_back(earlier[i]);
  }
}

void resolve_folder(Document& layer, const Pointer& where) {
  const auto written = layer.root.at(where).get<std::string>();
  if (written.empty()) layer.reject(where, "is empty; name a folder");
  const fs::path path = resolve_path(written, layer.origin(where));
  if (!path.is_absolute()) layer.reject(where, "must be an absolute path, not " + written);
  layer.root.at(where) = path.lexically_normal().generic_string();
}

// Gathers the layers, from the weakest to the strongest.
class Layers {
 public:
  explicit Layers(Config& config) : config_(config) {}

  void add_file(const fs::path& path) { add(read(path)); }
  void add_file_if_present(const fs::path& path) {
    if (file_exists(path.generic_string())) add_file(path);
  }

  // For a file that must not choose which code is loaded, nor where files go. There is one at most.
  void add_untrusted_file(const fs::path& path, const char* why) {
    Document layer = read(path);
    config_.untrusted = {path.generic_string(), why};
    untrusted_ = layers_.size();
    ignore(layer, settings_needing_trust(layer, merged()));
    add(std::move(layer));
  }

  void add_settings(Json settings, const std::string& origin) {
    Document layer = Document::from_json(std::move(settings), origin);
    check_config(layer);
    add(std::move(layer));
  }

  bool has_read(const fs::path& path) const {
    return std::ranges::any_of(config_.files, [&](const std::string& file) {
      std::error_code error;
      return fs::equivalent(file, path, error);
    });
  }

  // It reads the manifests, so the config must have its plugins' folders.
  void ignore_untrusted_attributes() {
    if (!untrusted_ || !layers_[*untrusted_].root.contains("target")) return;
    Document& layer = layers_[*untrusted_];
    const std::vector<Pointer> found = attributes_needing_trust(layer, merged(), Registry(config_));
    config_.untrusted.lost_attributes = !found.empty();
    ignore(layer, found);
  }

  Document merged() const {
    Document all;
    for (Document layer : layers_) {
      if (layer.root.contains("targets")) erase(all, Pointer("/variants"));
      if (layer.root.contains("variants")) erase(all, Pointer("/targets"));
      if (layer.root.contains(Pointer(kPluginPath))) extend_plugin_path(layer, all);
      merge(all, layer, Pointer());
    }
    return all;
  }

 private:
  Document read(const fs::path& path) {
    Document layer = Document::read_toml(path.generic_string());
    check_config(layer);
    config_.files.push_back(path.generic_string());
    return layer;
  }

  void add(Document layer) {
    if (layer.root.contains(Pointer(kCacheDir))) resolve_folder(layer, Pointer(kCacheDir));
    const size_t folders = layer.root.value(Pointer(kPluginPath), Json::array()).size();
    for (size_t i = 0; i < folders; ++i) resolve_folder(layer, Pointer(kPluginPath) / i);
    layers_.push_back(std::move(layer));
  }

  void ignore(Document& layer, const std::vector<Pointer>& keys) {
    for (const Pointer& where : keys) {
      config_.warnings.push_back(fmt::format("{}: '{}' is ignored {}", layer.origin(where),
                                             layer.key(where), config_.untrusted.reason));
      erase(layer, where);
    }
  }

  Config& config_;
  std::vector<Document> layers_;
  std::optional<size_t> untrusted_;
};

void add_installed_files(Layers& layers) {
  layers.add_file_if_present(installed_data_folder() + "/tenon.toml");
  const std::string system = installed_config_folder();
  layers.add_file_if_present(system + "/tenon.toml");
  for (const std::string& path : list_folder(system + "/conf.d")) {
    if (path.ends_with(".toml")) layers.add_file_if_present(path);
  }
  if (const std::string user = user_config_folder(); !user.empty()) {
    layers.add_file_if_present(user + "/tenon.toml");
  }
}

void add_found_file(Layers& layers, const std::string& folder) {
  const fs::path path = fs::path(folder) / "tenon.toml";
  std::error_code absent;
  if (is_privileged() || !fs::is_regular_file(path, absent) || layers.has_read(path)) return;
  layers.add_untrusted_file(fs::absolute(path).lexically_normal(),
                            "in a file that was only found in the working directory; to trust "
                            "the file, name it with --config or TENON_CONFIG");
}

void add_project_file(Layers& layers, const Document& options) {
  const Json* given = options.find(Pointer("/config"), Type::String);
  const Json* folder = options.find(Pointer("/search"), Type::String);
  const std::string named = given ? given->get<std::string>() : environment("TENON_CONFIG");
  if (given != nullptr && named.empty()) fail("the config file's name is empty");
  if (named.empty()) {
    if (folder != nullptr) add_found_file(layers, expand_home(folder->get<std::string>()));
  } else if (is_privileged()) {
    layers.add_untrusted_file(fs::absolute(expand_home(named)), "in a set-uid process");
  } else {
    layers.add_file(fs::absolute(expand_home(named)));
  }
}

void add_environment(Layers& layers) {
  if (const std::string targets = environment("TENON_TARGET"); !targets.empty()) {
    layers.add_settings({{"targets", targets}}, "TENON_TARGET");
  }
  if (const std::string cache = environment("TENON_CACHE_DIR"); !cache.empty()) {
    const fs::path folder = fs::absolute(resolve_path(cache, "TENON_CACHE_DIR"));
    layers.add_settings({{"cache-dir", folder.generic_string()}}, "TENON_CACHE_DIR");
  }
}

void list_plugin_folders(Config& config) {
  std::istringstream variable(environment("TENON_PLUGIN_PATH"));
  for (std::string folder; std::getline(variable, folder, platform::kPathListSeparator);) {
    folder = resolve_path(folder, "TENON_PLUGIN_PATH");
    if (is_absolute(folder)) {
      config.plugin_folders.push_back(folder);
    } else if (!folder.empty()) {
      config.warnings.push_back(fmt::format(
          "TENON_PLUGIN_PATH: '{}' is ignored because it is relative; give an absolute path",
          folder));
    }
  }
  for (const Json& folder : config.settings->root.value(Pointer(kPluginPath), Json::array())) {
    config.plugin_folders.push_back(folder);
  }
  if (const std::string user = user_plugin_folder(); !user.empty()) {
    config.plugin_folders.push_back(user);
  }
  config.plugin_folders.push_back(installed_plugin_folder());
}

// One entry for each value, and for each item of an array whose items have origins worth telling.
void list_entries(const Document& settings, const Pointer& where, Json& entries) {
  const Json& value = settings.root.at(where);
  const bool is_itemised = value.is_array() && !value.empty() &&
                           (value[0].is_object() || where.to_string() == kPluginPath);
  if (value.is_object() || is_itemised) {
    for (const auto& item : value.items()) list_entries(settings, where / item.key(), entries);
    return;
  }
  entries.push_back({{"key", settings.key(where)},
                     {"value", to_toml(value)},
                     {"origin", settings.origin(where)}});
}

}  // namespace

Config load_config(const Document& options) {
  Config config;
  Layers layers(config);
  add_installed_files(layers);
  add_project_file(layers, options);
  add_environment(layers);
  if (const Json* flags = options.find(Pointer("/settings"), Type::Table)) {
    layers.add_settings(*flags, "command line");
  }
  config.settings = std::make_shared<const Document>(layers.merged());

  const Json& settings = config.settings->root;
  config.threads = settings.value(Pointer("/runtime/threads"), 0);
  settings.value(Pointer("/plugins/disable"), Json::array()).get_to(config.disabled_plugins);
  list_plugin_folders(config);
  layers.ignore_untrusted_attributes();
  if (config.untrusted.lost_attributes) {
    config.settings = std::make_shared<const Document>(layers.merged());
  }
  return config;
}

Json describe(const Config& config) {
  Json entries = Json::array();
  list_entries(*config.settings, Pointer(), entries);
  return {{"settings", config.settings->root},
          {"origins", config.settings->origins},
          {"entries", entries},
          {"files", config.files},
          {"warnings", config.warnings},
          {"untrusted",
           {{"file", config.untrusted.file},
            {"reason", config.untrusted.reason},
            {"lost_attributes", config.untrusted.lost_attributes}}},
          {"data_dir", installed_data_folder()}};
}

}  // namespace tenon::runtime
