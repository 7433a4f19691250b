// A plugin, as its manifest describes it.
#pragma once

#include <map>
#include <string>

#include "tenon/runtime/json_text.h"
#include "tenon/runtime/library.h"

namespace tenon::runtime {

struct Hook {
  std::string role;
  std::string symbol;
  // The manifest's other keys.
  ObjectText details;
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
  // By kind, as the JSON that tenon_context_plugins gives.
  std::map<std::string, std::string> targets;
  ObjectText imports;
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
std::string describe(const Plugin& plugin);

}  // namespace tenon::runtime
