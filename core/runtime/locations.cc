#include "tenon/runtime/locations.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "tenon/abi/error.h"

namespace tenon::runtime {
namespace {

namespace fs = std::filesystem;

std::string beside_library(const char* relative) {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&beside_library), &library);
  std::error_code error;
  const fs::path file = fs::canonical(library.dli_fname, error);
  if (error) fail("cannot find Tenon's own library {}: {}", library.dli_fname, error.message());
  return (file.parent_path() / relative).lexically_normal();
}

// The specification has relative values ignored.
std::string xdg_folder(const char* variable, const char* under_home, const char* inside) {
  fs::path base = environment(variable);
  if (!base.is_absolute()) base = fs::path(environment("HOME")) / under_home;
  return base.is_absolute() ? base / inside : "";
}

}  // namespace

bool is_privileged() { return getauxval(AT_SECURE) != 0; }

std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

std::string installed_data_folder() { return beside_library(TENON_DATA_FOLDER); }
std::string installed_config_folder() { return beside_library(TENON_CONFIG_FOLDER); }
std::string installed_plugin_folder() { return beside_library("tenon/plugins"); }

std::string user_cache_folder() { return xdg_folder("XDG_CACHE_HOME", ".cache", "tenon"); }
std::string user_config_folder() { return xdg_folder("XDG_CONFIG_HOME", ".config", "tenon"); }
std::string user_plugin_folder() {
  return xdg_folder("XDG_DATA_HOME", ".local/share", "tenon/plugins");
}

std::vector<std::string> list_folder(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) paths.push_back(entry.path());
  std::ranges::sort(paths);
  return paths;
}

bool file_exists(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0;
}

}  // namespace tenon::runtime
