// A plugin, as its manifest describes it.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "tenon/runtime/json.h"
#include "tenon/runtime/library.h"

namespace tenon::runtime {

struct Hook {
  std::string role;
  std::string symbol;
  // Its table in the manifest.
  Json details = Json::object();
  // Why it cannot be called; empty if it can.
  std::string reason;
};

struct Plugin {
  std::string name;
  std::string folder;
  // Why it is not available; empty if it is.
  std::string reason;
  std::map<std::string, Library> libraries;
  std::map<std::string, Hook> hooks;
  // By kind, as tenon_context_plugins gives them.
  std::map<std::string, Json> targets;
  Json imports = Json::object();
  std::string version;
  std::string description;
  std::string abi;
  int64_t ir = 0;

  // Makes the plugin and its hooks unavailable, unless it already is.
  void disable(const std::string& why);
};

// Reads `folder`/plugin.toml. A fault is no error, but disables the plugin or the hook that has it.
Plugin read_plugin(const std::string& folder);

// An entry of tenon_context_plugins.
Json describe(const Plugin& plugin);

}  // namespace tenon::runtime
