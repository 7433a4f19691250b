// The configuration in force: its layers, and how they merge.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tenon/runtime/json.h"

namespace tenon::runtime {

struct Document;

struct Config {
  std::shared_ptr<const Document> settings;
  std::vector<std::string> files;
  std::vector<std::string> warnings;
  // The one of `files`, if any, that may not choose code.
  struct Untrusted {
    std::string file;
    // Ends the sentence "'KEY' is ignored ...".
    std::string reason;
    bool lost_attributes = false;
  } untrusted;

  int threads = 0;
  // Every folder that may hold plugin folders, in the order of the search.
  std::vector<std::string> plugin_folders;
  std::vector<std::string> disabled_plugins;
};

// `options` are those of tenon_context_create.
Config load_config(const Document& options);

// As tenon_context_config gives it.
Json describe(const Config& config);

}  // namespace tenon::runtime
