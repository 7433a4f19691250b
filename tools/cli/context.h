// Hands the command line's settings to the runtime.
#pragma once

#include "options.h"
#include "tenon/abi/runtime_api.h"

namespace tenon::cli {

// Reads the configuration, with the flags on top, and shows its warnings. It connects to the far
// side, if the flags name one.
abi::Context open_context(const Options& options);

// The config files that the context read.
std::vector<std::string> config_files(const abi::Context& context);

enum class PluginFiles : uint8_t { All, Opened };
// The plugins' libraries, and their manifests.
std::vector<std::string> plugin_files(const abi::Context& context, PluginFiles which);

// The `options` of tenon_model_load.
std::string load_options(const RunFlags& flags);

}  // namespace tenon::cli
