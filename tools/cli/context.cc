#include "context.h"

#include <nlohmann/json.hpp>

#include "json.h"
#include "tenon/serve/connection.h"
#include "terminal.h"

namespace tenon::cli {

abi::Context open_context(const Options& options) {
  const CompileFlags& flags = options.compile;
  Json settings = Json::object();
  if (flags.target) settings["targets"] = Json::array({*flags.target});
  if (flags.host) settings["host"] = *flags.host;
  if (flags.opt_level) settings["passes"]["opt-level"] = *flags.opt_level;
  if (!flags.enabled_passes.empty()) settings["passes"]["enable"] = flags.enabled_passes;
  if (!flags.disabled_passes.empty()) settings["passes"]["disable"] = flags.disabled_passes;
  if (options.run.threads) settings["runtime"]["threads"] = *options.run.threads;
  if (!options.uses_caches) settings["cache-megabytes"] = 0;
  if (options.plugin_folder) settings["plugins"]["path"] = Json::array({*options.plugin_folder});

  Json request{{"search", "."}, {"settings", settings}};
  if (options.config) request["config"] = *options.config;
  abi::Context context(to_text(request));
  const Json config = parse_json(context.config());
  for (const Json& warning : config.at("warnings")) print_warning(warning.get<std::string>());
  if (options.remote || options.remote_command) {
    // Whoever turned the cache off wants no weights on any disk.
    const bool uses_caches = config.at("settings").value("cache-megabytes", int64_t{1}) != 0;
    context.set_far_side(std::make_shared<serve::Connection>(
        serve::Destination{options.remote, options.remote_command, options.run.threads, uses_caches,
                           options.run.devices}));
  }
  return context;
}

std::vector<std::string> config_files(const abi::Context& context) {
  return parse_json(context.config()).at("files");
}

std::vector<std::string> plugin_files(const abi::Context& context, PluginFiles which) {
  std::vector<std::string> files;
  for (const Json& plugin : parse_json(context.plugins())) {
    const size_t before = files.size();
    for (const Json& library : plugin.at("libraries")) {
      if (which == PluginFiles::All || library.at("loaded")) files.push_back(library.at("path"));
    }
    if (files.size() > before) {
      files.push_back(plugin.at("folder").get<std::string>() + "/plugin.toml");
    }
  }
  return files;
}

std::string load_options(const RunFlags& flags) {
  Json options = Json::object();
  if (flags.variant) options["variant"] = *flags.variant;
  if (flags.seed) options["seed"] = *flags.seed;
  if (flags.no_native_code) options["native_code"] = false;
  if (!flags.devices.empty()) options["devices"] = flags.devices;
  return to_text(options);
}

}  // namespace tenon::cli
