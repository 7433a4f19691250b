#include "tenon/driver/data_files.h"

#include <filesystem>
#include <sstream>

#include "tenon/support/read_toml.h"

namespace tenon::driver {
namespace {

namespace fs = std::filesystem;

std::map<std::string, std::string> strings_of(const toml::table* table) {
  std::map<std::string, std::string> result;
  if (table == nullptr) return result;
  for (const auto& [key, value] : *table) result.emplace(key.str(), value.value_or(""));
  return result;
}

}  // namespace

std::map<std::string, std::string> find_presets(const Environment& environment) {
  std::vector<std::string> folders = environment.plugin_folders;
  folders.push_back(environment.data_folder);
  std::map<std::string, std::string> presets;
  for (const std::string& folder : folders) {
    const fs::path root = fs::path(folder) / "presets";
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(
             root, fs::directory_options::skip_permission_denied, absent)) {
      const fs::path& file = entry.path();
      if (file.extension() != ".toml") continue;
      presets.emplace(file.lexically_relative(root).replace_extension().string(), file.string());
    }
  }
  return presets;
}

TargetSpec read_preset(const std::string& path) {
  const toml::table table = read_toml(path);
  std::ostringstream json;
  json << toml::json_formatter(table);
  TargetSpec spec = parse_target_object(json.str(), path);
  if (spec.head.empty()) fail("{}: a preset needs the key 'kind'", path);
  for (TargetSpec::Option& option : spec.options) {
    option.origin = origin_of(path, table.find(option.key)->first.source());
  }
  return spec;
}

Packages read_packages(const Environment& environment) {
  const std::string path = environment.data_folder + "/packages.toml";
  if (!fs::exists(path)) return {};
  const toml::table table = read_toml(path);
  return {strings_of(table["targets"].as_table()), strings_of(table["extensions"].as_table()),
          strings_of(table["other-names"].as_table())};
}

}  // namespace tenon::driver
