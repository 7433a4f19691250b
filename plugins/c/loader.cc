// The runtime half: builds the payload with the system's C compiler, and calls its kernels.
#include <array>

#include "payload.h"
#include "tenon/abi/call.h"
#include "tenon/sdk/host_compiler.h"
#include "tenon/sdk/host_loader.h"
#include "tenon/sdk/host_tasks.h"
#include "tenon/sdk/memory_library.h"

namespace tenon::c99 {
namespace {

using sdk::c::kLaunchFunction;
using sdk::c::LaunchFunction;
using Compiler = sdk::c::HostCompiler<sdk::c::kC99>;

std::string_view source_of(std::string_view payload) {
  if (payload.starts_with(kPayloadFormat) || payload.starts_with(kPayloadFormat1)) return payload;
  unavailable("the c target's code has a format that this plugin does not read; upgrade it");
}

class Module {
 public:
  Module(const Compiler& compiler, std::string_view payload)
      : library_(compiler.build(source_of(payload))) {
    if (payload.starts_with(kPayloadFormat1)) {
      launch1_ = library_.function<LaunchFunction1>(kLaunchFunction);
    } else {
      launch_ = library_.function<LaunchFunction>(kLaunchFunction);
    }
  }

  void launch(const TenonLaunch& step) const {
    sdk::run_tasks(step, [&](void* scratch, int64_t begin, int64_t end) {
      if (launch1_ != nullptr) return launch1_(step.entry, step.buffers, step.scalars) == 0;
      const std::array tasks{begin, end};
      return launch_(step.entry, step.buffers, step.scalars, scratch, tasks.data()) == 0;
    });
  }

 private:
  sdk::MemoryLibrary library_;
  LaunchFunction launch_ = nullptr;
  LaunchFunction1 launch1_ = nullptr;
};

}  // namespace
}  // namespace tenon::c99

TENON_HOOK(c_load) {
  using namespace tenon::c99;
  return tenon::abi::Value::pointer(&tenon::sdk::kHostLoaderWith<Compiler, Module>);
}
