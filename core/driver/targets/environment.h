// A context's settings and manifests, as the compiler needs them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tenon/abi/runtime_api.h"
#include "tenon/driver/target_spec.h"

namespace tenon::driver {

inline constexpr std::string_view kOperatorPrefix = "op.";

// A setting, and where it was made.
struct Located {
  std::string text;
  std::string origin;
};

struct Pin {
  std::optional<std::string> nodes;
  std::vector<std::string> ops;
  Located target;
};

struct Settings {
  // The target lists, as text that parse_targets reads. There is one unless `variants` is set.
  std::vector<std::vector<Located>> variants;
  std::optional<Located> host;
  // The [target.NAME] tables. A head is the table's kind, or else its name.
  std::map<std::string, TargetSpec> tables;
  std::vector<Pin> pins;
  int opt_level = 2;
  int threads = 1;
  std::vector<std::string> enabled_passes;
  std::vector<std::string> disabled_passes;
};

struct AttributeRule {
  std::string type;
  std::optional<Attribute> fallback;
  std::vector<Attribute> choices;
  // Whether its value is the host's triple.
  bool is_host = false;
  bool is_path = false;
  bool is_settled_at_load = false;
  // Absent if the manifest leaves it open.
  std::optional<bool> names_code;
};

struct TargetKind {
  std::string plugin;
  std::string device;
  std::map<std::string, AttributeRule> attributes;
  // The names of the optimisations that its build hook lets the user disable.
  std::vector<std::string> passes;
  int ir_version = 1;
  // The names that its manifest lists, and those of its plugin's `op.` hooks.
  std::set<std::string> composites;
  // Before ABI 1.1, a plugin could count on having the device to itself.
  bool can_share_device = false;
  // Another kind with one attribute that stands for this kind, as "KIND -NAME=VALUE"; or empty.
  std::string also;
};

struct PluginPass {
  std::string name;
  std::string stage;
  // It runs unasked when one of these kinds is listed.
  std::vector<std::string> kinds;
  int ir_version = TENON_IR_VERSION;
};

struct Environment {
  explicit Environment(const abi::Context& source);

  // Why a function cannot be called, if it cannot. It opens no library.
  std::optional<std::string> why_unavailable(const std::string& function) const;

  abi::Context context;
  Settings settings;
  std::string data_folder;
  // The config files that were read, and the manifests and libraries of the plugins.
  std::vector<std::string> files;
  // As tenon_context_config has it.
  struct Untrusted {
    std::string file;
    std::string reason;
    bool lost_attributes = false;
  } untrusted;

  // From the plugins that are available.
  std::vector<std::string> plugin_folders;
  std::map<std::string, TargetKind> kinds;
  std::map<std::string, std::string> formats;  // By extension.
  std::vector<PluginPass> passes;
  std::set<std::string> functions;

  // What is installed but cannot be used, with the reasons.
  struct UnavailableKind {
    std::string plugin;
    std::string reason;
  };
  std::map<std::string, UnavailableKind> unavailable_kinds;
  std::map<std::string, std::string> unavailable_functions;
};

// The name of the device on which a target would run. If there is none, it throws the reason.
std::string probe(const abi::Context& context, const wire::Target& target);

}  // namespace tenon::driver
