// What the installation and its plugins say about targets, outside the manifests.
#pragma once

#include <map>
#include <string>

#include "tenon/driver/environment.h"

namespace tenon::driver {

// The file of each preset, by name: presets/vendor/board.toml is "vendor/board". Plugins come
// first.
std::map<std::string, std::string> find_presets(const Environment& environment);

TargetSpec read_preset(const std::string& path);

// The packages that provide what may not be installed.
struct Packages {
  std::map<std::string, std::string> by_target;
  std::map<std::string, std::string> by_extension;
  // The target that users mean by a name which is none.
  std::map<std::string, std::string> meant_targets;
};

Packages read_packages(const Environment& environment);

}  // namespace tenon::driver
