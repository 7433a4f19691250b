#include "tenon/runtime/registry.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <optional>
#include <set>

#include "tenon/abi/error.h"
#include "tenon/runtime/locations.h"
#include "tenon/support/fork_guard.h"
#include "tenon/support/processors.h"
#include "tenon/support/suggest.h"

namespace tenon::runtime {
namespace {

// The folders that may hold a manifest, in the order of the search.
std::vector<std::string> candidate_folders(const Config& config) {
  std::vector<std::string> folders;
  std::set<std::filesystem::path> searched;
  for (const std::string& parent : config.plugin_folders) {
    std::error_code error;
    if (!searched.insert(std::filesystem::canonical(parent, error)).second) continue;
    const bool is_plugin = file_exists(parent + "/plugin.toml");
    std::ranges::move(is_plugin ? std::vector{parent} : list_folder(parent),
                      std::back_inserter(folders));
  }
  return folders;
}

// Parsing manifests is most of the work of starting, so very many are shared among threads.
std::vector<std::optional<Plugin>> read_plugins(const std::vector<std::string>& folders,
                                                int most_threads) {
  constexpr size_t kLeastForAThread = 32;
  std::vector<std::optional<Plugin>> plugins(folders.size());
  std::atomic<size_t> next;
  const auto read_rest = [&] {
    for (size_t i = next++; i < folders.size(); i = next++) {
      if (file_exists(folders[i] + "/plugin.toml")) plugins[i] = read_plugin(folders[i]);
    }
  };
  size_t threads = folders.size() / kLeastForAThread;
  if (threads > 1) {
    threads =
        std::min<size_t>(threads, most_threads > 0 ? most_threads : platform::usable_processors());
  }
  // If no thread can be started, the default policy defers the call.
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads) helpers.push_back(std::async(read_rest));
  read_rest();
  for (std::future<void>& helper : helpers) helper.get();
  return plugins;
}

}  // namespace

Registry::Registry(const Config& config) {
  for (std::optional<Plugin>& plugin : read_plugins(candidate_folders(config), config.threads)) {
    if (plugin) admit(plugins_.emplace_back(std::move(*plugin)), config);
  }
  for (Plugin& plugin : plugins_) {
    for (auto& [kind, target] : plugin.targets) {
      if (plugin.reason.empty() && target["base"] != "") inherit(plugin, kind, target);
    }
  }
}

void Registry::inherit(Plugin& plugin, const std::string& kind, Json& target) {
  const auto name = target["base"].get<std::string>();
  const Plugin* declaring = declarer(name);
  if (declaring == nullptr || declaring->targets.at(name)["base"] != "") {
    return plugin.disable(
        fmt::format("the base of its target {} is '{}', which {}", kind, name,
                    declaring == nullptr ? "is not installed" : "has a base itself"));
  }
  const Json& base = declaring->targets.at(name);
  target["device"] = base["device"];
  target["attributes"].insert(base["attributes"].begin(), base["attributes"].end());
  for (const char* list : {"passes", "composites"})
    target[list].insert(target[list].end(), base[list].begin(), base[list].end());
  for (const std::string hook :
       {"codegen.claim.", "codegen.script.", "runtime.load.", "runtime.native."}) {
    if (!plugin.hooks.contains(hook + kind) && providers_.contains(hook + name))
      inherited_[hook + kind] = hook + name;
  }
}

const std::string& Registry::own_name(const std::string& hook) const {
  const auto found = inherited_.find(hook);
  return found == inherited_.end() ? hook : found->second;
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
  const auto found = providers_.find(own_name(hook));
  return found == providers_.end() ? nullptr : found->second;
}

const Plugin* Registry::declarer(const std::string& target) const {
  const auto found = std::ranges::find_if(plugins_, [&](const Plugin& plugin) {
    return plugin.reason.empty() && plugin.targets.contains(target);
  });
  return found == plugins_.end() ? nullptr : &*found;
}

void Registry::add(const std::string& name, Callable callable) {
  const ForkGuard no_fork;
  const std::lock_guard lock(mutex_);
  if (!registered_.emplace(name, callable).second) {
    fail("a function is already registered as '{}'", name);
  }
}

Callable Registry::find(const std::string& name) const {
  {
    const ForkGuard no_fork;
    const std::lock_guard lock(mutex_);
    if (const auto found = registered_.find(name); found != registered_.end()) return found->second;
  }
  const Plugin* plugin = provider(name);
  if (plugin == nullptr) {
    const std::string hint = did_you_mean(name, names());
    unavailable("no installed plugin provides '{}'{}", name,
                hint.empty() ? "; `tenon plugins list` shows what is installed" : hint);
  }
  const Hook& hook = plugin->hooks.at(own_name(name));
  if (!hook.reason.empty()) unavailable("{}", hook.reason);
  return {plugin->libraries.at(hook.role).resolve(hook.symbol)};
}

std::vector<std::string> Registry::names() const {
  std::set<std::string> names;
  for (const auto& [name, plugin] : providers_) {
    if (plugin->hooks.at(name).reason.empty()) names.insert(name);
  }
  for (const auto& [name, original] : inherited_) {
    if (names.contains(original)) names.insert(name);
  }
  const ForkGuard no_fork;
  const std::lock_guard lock(mutex_);
  for (const auto& entry : registered_) names.insert(entry.first);
  return {names.begin(), names.end()};
}

}  // namespace tenon::runtime
