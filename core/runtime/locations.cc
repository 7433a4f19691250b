#include "tenon/runtime/locations.h"

#include <algorithm>
#include <filesystem>

#include "tenon/abi/error.h"
#include "tenon/support/platform.h"

namespace tenon::runtime {
namespace {

namespace fs = std::filesystem;
using platform::UserFolder;

std::string beside_library(const char* relative) {
  const std::string library = platform::library_holding(reinterpret_cast<void*>(&beside_library));
  std::error_code error;
  const fs::path file = fs::canonical(library, error);
  if (error) fail("cannot find Tenon's own library {}: {}", library, error.message());
  return (file.parent_path() / relative).lexically_normal().generic_string();
}

std::string within(UserFolder kind, const char* inside) {
  const fs::path base = platform::user_folder(kind);
  return base.empty() ? "" : (base / inside).generic_string();
}

}  // namespace

std::string installed_data_folder() { return beside_library(TENON_DATA_FOLDER); }
std::string installed_config_folder() { return beside_library(TENON_CONFIG_FOLDER); }
std::string installed_plugin_folder() { return beside_library(TENON_PLUGIN_FOLDER); }

std::string user_cache_folder() { return within(UserFolder::Cache, "tenon"); }
std::string user_config_folder() { return within(UserFolder::Config, "tenon"); }
std::string user_plugin_folder() { return within(UserFolder::Data, "tenon/plugins"); }

std::vector<std::string> list_folder(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    paths.push_back(entry.path().generic_string());
  }
  std::ranges::sort(paths);
  return paths;
}

bool file_exists(const std::string& path) { return platform::status_of(path).has_value(); }

}  // namespace tenon::runtime
