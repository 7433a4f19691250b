// Checks of a plugin's manifest and of its libraries' symbols.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "tenon/conformance/outcome.h"

namespace tenon::conformance {

// `plugin` is an item of tenon_context_plugins.

// Tenon accepts the manifest and its versions, and its hooks fit what it declares.
Outcome check_manifest(const nlohmann::json& plugin);

// The library loads, and has the symbol of each of its hooks.
Outcome check_symbols(const nlohmann::json& plugin, const std::string& role,
                      const Announce& announce);

// It exports nothing else, which could clash with a symbol of the program or of another plugin.
Outcome check_exports(const nlohmann::json& plugin, const std::string& role);

}  // namespace tenon::conformance
