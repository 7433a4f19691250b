// The check of a plugin's manifest.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tenon/conformance/outcome.h"

namespace tenon::conformance {

// Tenon accepts the manifest and its versions, and its hooks fit what it declares. `plugin` is an
// item of tenon_context_plugins.
Outcome check_manifest(const nlohmann::json& plugin);

}  // namespace tenon::conformance
