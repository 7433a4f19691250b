// What each installed target can do on this machine.
#pragma once

#include <string>
#include <vector>

#include "tenon/abi/runtime_api.h"

namespace tenon::compiler {

struct TargetStatus {
  std::string name;
  std::string kind;
  std::string plugin;
  bool can_compile = false;
  bool can_run = false;
  // The name of the device that it would run on.
  std::string device;
  // Why it cannot compile or run. Empty if it can do both.
  std::string reason;
};

// Each installed kind, then each named target of the settings. It opens their libraries and
// devices.
std::vector<TargetStatus> target_statuses(const abi::Context& context);

}  // namespace tenon::compiler
