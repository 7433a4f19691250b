// Which plugins work with which Tenon.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>

#include "tenon/abi/function.h"

namespace tenon::runtime {

struct AbiVersion {
  unsigned major = TENON_ABI_MAJOR;
  unsigned minor = TENON_ABI_MINOR;
};

inline const char* version_fix(bool plugin_is_newer) {
  return plugin_is_newer ? "upgrade Tenon, or install a build of the plugin for this one"
                         : "install a build of the plugin for this Tenon";
}

// These two give the reason why a plugin is refused; empty if it is not.
inline std::string check_abi_version(AbiVersion plugin, AbiVersion own = {}) {
  if (plugin.major == own.major && plugin.minor <= own.minor) return "";
  return fmt::format("it was built for ABI {}.{}, but this Tenon has ABI {}.{}; {}", plugin.major,
                     plugin.minor, own.major, own.minor, version_fix(plugin.major >= own.major));
}

inline std::string check_ir_version(int64_t plugin, int64_t own = TENON_IR_VERSION) {
  if (plugin >= 1 && plugin <= own) return "";
  return fmt::format("it reads IR version {}, but this Tenon writes version {}; {}", plugin, own,
                     version_fix(plugin > own));
}

}  // namespace tenon::runtime
