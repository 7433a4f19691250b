// Targets that have been checked against their manifests.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tenon/driver/environment.h"

namespace tenon::driver {

struct Target : wire::Target {
  std::string plugin;
  std::string device;
  // As TargetKind's.
  int ir_version = TENON_IR_VERSION;
  std::set<std::string> composites;

  // Whether it may be shown the node: one of its version of the IR, and no composite that it does
  // not name.
  bool knows(const Node& node) const;
  bool is_on_host() const { return device == TENON_HOST_DEVICE; }
  bool operator==(const Target&) const = default;
};

// The canonical form, which resolves to the same targets: each kind, its name if that differs, its
// host, and every attribute that has a value, in alphabetical order.
std::string to_string(const Target& target);
std::string to_string(const std::vector<Target>& targets);

// What the installation lacks to compile for a target, if anything. It opens no library.
std::optional<std::string> why_cannot_compile(const Environment& environment, const Target& target);

// Calls `codegen.HOOK.KIND` with the target, and then `arguments`.
abi::Value call_hook(const Environment& environment, std::string_view hook, const Target& target,
                     std::vector<abi::Value> arguments);

// The index of the target that opens a device, or kHostMemory.
using Memory = int32_t;
inline constexpr Memory kHostMemory = -1;

// The memory of each target. A target shares the device of one that has all its load-time
// attributes, with the same values.
std::vector<Memory> memories_of(const Environment& environment, const std::vector<Target>& targets);

}  // namespace tenon::driver
