// The system's C compiler, and the cache of what it has built.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/sdk/disk_cache.h"
#include "tenon/sdk/external_tool.h"

namespace tenon::c99 {

class Compiler {
 public:
  // `target` is the target's JSON. Without a compiler this is TENON_UNAVAILABLE.
  explicit Compiler(const char* target);

  // A shared object for this CPU.
  std::string build(std::string_view source) const;

 private:
  // Its command ends with the options that it has accepted.
  sdk::Tool tool_;
  // What it predefines under those options, which names its version and the CPU's extensions. If
  // it does not tell, nothing is cached.
  std::optional<std::string> macros_;
  sdk::CacheSettings cache_;
};

}  // namespace tenon::c99
