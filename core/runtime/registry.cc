#include "tenon/runtime/registry.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "tenon/abi/error.h"
#include "tenon/abi/suggest.h"
#include "tenon/runtime/locations.h"

namespace tenon::runtime {

Registry::Registry(const Config& config) {
  std::set<std::string> searched;
  for (const std::string& parent : config.plugin_folders) {
    std::error_code error;
    if (!searched.insert(std::filesystem::canonical(parent, error)).second) continue;
    const bool is_plugin = file_exists(parent + "/plugin.toml");
    for (const std::string& folder : is_plugin ? std::vector{parent} : list_folder(parent)) {
      if (file_exists(folder + "/plugin.toml")) {
        admit(plugins_.emplace_back(read_plugin(folder)), config);
      }
    }
  }
}

// The first of a name, or of a hook, wins; but what is not available hides nothing.
void Registry::admit(Plugin& plugin, const Config& config) {
  if (std::ranges::count(config.disabled_plugins, plugin.name) != 0) {
    plugin.disable("the setting plugins.disable names it");
  }
  for (const Plugin& earlier : plugins_) {
    if (&earlier != &plugin && earlier.name == plugin.name && earlier.reason.empty()) {
      plugin.disable("it is hidden by the plugin of the same name in " + earlier.folder);
    }
  }
  for (auto& [name, hook] : plugin.hooks) {
    const auto [entry, is_first] = providers_.try_emplace(name, &plugin);
    if (is_first || !hook.reason.empty()) continue;
    const Plugin& earlier = *entry->second;
    if (earlier.hooks.at(name).reason.empty()) {
      hook.reason =
          fmt::format("the plugin '{}' in {} has this hook already", earlier.name, earlier.folder);
    } else {
      entry->second = &plugin;
    }
  }
}

const Plugin* Registry::provider(const std::string& hook) const {
  const auto found = providers_.find(hook);
  return found == providers_.end() ? nullptr : found->second;
}

const Plugin* Registry::declarer(const std::string& target) const {
  const auto found = std::ranges::find_if(plugins_, [&](const Plugin& plugin) {
    return plugin.reason.empty() && plugin.targets.contains(target);
  });
  return found == plugins_.end() ? nullptr : &*found;
}

void Registry::add(const std::string& name, Callable callable) {
  const std::lock_guard lock(mutex_);
  if (!registered_.emplace(name, callable).second) {
    fail("a function is already registered as '{}'", name);
  }
}

Callable Registry::find(const std::string& name) const {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = registered_.find(name); found != registered_.end()) return found->second;
  }
  const Plugin* plugin = provider(name);
  if (plugin == nullptr) {
    const std::string hint = did_you_mean(name, names());
    unavailable("no installed plugin provides '{}'{}", name,
                hint.empty() ? "; `tenon plugins list` shows what is installed" : hint);
  }
  const Hook& hook = plugin->hooks.at(name);
  if (!hook.reason.empty()) unavailable("{}", hook.reason);
  return {plugin->libraries.at(hook.role).resolve(hook.symbol)};
}

std::vector<std::string> Registry::names() const {
  std::set<std::string> names;
  for (const auto& [name, plugin] : providers_) {
    if (plugin->hooks.at(name).reason.empty()) names.insert(name);
  }
  const std::lock_guard lock(mutex_);
  for (const auto& entry : registered_) names.insert(entry.first);
  return {names.begin(), names.end()};
}

}  // namespace tenon::runtime
