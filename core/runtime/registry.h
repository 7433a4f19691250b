// Every function that can be called by name: plugins' hooks, and those that the program registers.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tenon/runtime/config.h"
#include "tenon/runtime/plugin.h"

namespace tenon::runtime {

struct Callable {
  TenonFunction function = nullptr;
  void* closure = nullptr;
};

// Threads may share one.
class Registry {
 public:
  // Discovers the plugins, and opens none of their libraries.
  explicit Registry(const Config& config);

  const std::deque<Plugin>& plugins() const { return plugins_; }
  // The plugin whose hook has this name, even if it cannot be called; else null.
  const Plugin* provider(const std::string& hook) const;
  // The first available plugin whose manifest declares this kind of target; else null.
  const Plugin* declarer(const std::string& target) const;

  void add(const std::string& name, Callable callable);
  // Opens the hook's library. It is an error if that cannot be done.
  Callable find(const std::string& name) const;
  // Of what can be called, sorted.
  std::vector<std::string> names() const;

 private:
  void admit(Plugin& plugin, const Config& config);
  void inherit(Plugin& plugin, const std::string& kind, Json& target);
  const std::string& own_name(const std::string& hook) const;

  std::deque<Plugin> plugins_;
  std::map<std::string, const Plugin*> providers_;
  // The hooks that a target takes from its base, and their names there.
  std::map<std::string, std::string> inherited_;
  mutable std::mutex mutex_;
  std::map<std::string, Callable> registered_;
};

}  // namespace tenon::runtime
