// Notes which of a plugin's hooks answer a call, in this process or in a child.
#pragma once

#include <deque>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tenon/abi/runtime_api.h"

namespace tenon::conformance {

class HookCoverage {
 public:
  // Hides each hook in `context` behind a function that notes the call, so the context may call
  // none once this is gone. `plugin` is an item of tenon_context_plugins.
  HookCoverage(const abi::Context& context, const nlohmann::json& plugin);
  HookCoverage(const HookCoverage&) = delete;
  HookCoverage& operator=(const HookCoverage&) = delete;
  ~HookCoverage() = default;

  std::vector<std::string> unreached() const;

 private:
  struct Hook {
    std::string name;
    const abi::Context& unhidden;
    // In memory that children share.
    std::shared_ptr<bool> is_reached;
  };

  static TenonStatus forward(void* hook, const TenonValue* arguments, size_t count,
                             TenonResult* result);

  abi::Context unhidden_;
  std::deque<Hook> hooks_;
};

}  // namespace tenon::conformance
