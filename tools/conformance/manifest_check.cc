#include "tenon/conformance/manifest_check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <set>

#include "tenon/abi/error.h"
#include "tenon/abi/execution.h"
#include "tenon/support/suggest.h"

namespace tenon::conformance {
namespace {

using Json = nlohmann::json;
using Names = std::set<std::string>;

// The hooks that the manifest's tables call for, and those that they merely allow.
std::pair<Names, Names> declared_hooks(const Json& plugin) {
  Names needed;
  Names allowed;
  for (const auto& [kind, target] : plugin.at("targets").items()) {
    needed.insert("codegen.build." + kind);
    (target.at("base") == "" ? needed : allowed)
        .insert({"codegen.claim." + kind, "runtime.load." + kind});
    // Another plugin may provide the device.
    const std::string device = target.at("device");
    if (device != TENON_HOST_DEVICE) allowed.insert("runtime.device." + device);
    allowed.insert({"runtime.native." + kind, "codegen.candidates." + kind,
                    "codegen.export." + kind, "codegen.script." + kind, "codegen.limits." + kind,
                    "codegen.emit." + kind});
  }
  for (const auto& format : plugin.at("imports").items()) needed.insert("import." + format.key());
  allowed.insert(needed.begin(), needed.end());
  return {needed, allowed};
}

}  // namespace

Outcome check_manifest(const Json& plugin) {
  if (plugin.at("available") == false) fail("{}", plugin.at("reason").get<std::string>());
  const Json& hooks = plugin.at("hooks");
  const auto [needed, allowed] = declared_hooks(plugin);
  Names faults;
  if (hooks.empty()) faults.insert("it has no hooks");
  for (const std::string& name : needed) {
    if (!hooks.contains(name)) faults.insert(fmt::format("it lacks the hook '{}'", name));
  }
  for (const auto& [name, hook] : hooks.items()) {
    if (hook.at("available") == false) faults.insert(hook.at("reason").get<std::string>());
    const bool is_reserved = name.starts_with("codegen.") || name.starts_with("runtime.load.") ||
                             name.starts_with("import.");
    if (!is_reserved || allowed.contains(name)) continue;
    faults.insert(fmt::format("the hook '{}' belongs to no target or format of this manifest{}",
                              name, did_you_mean(name, allowed)));
  }
  if (!faults.empty()) fail("{}", fmt::join(faults, "\n"));
  return {Verdict::Passed, fmt::format("ABI {}, IR {}", plugin.at("abi").get<std::string>(),
                                       plugin.at("ir").get<int64_t>())};
}

}  // namespace tenon::conformance
