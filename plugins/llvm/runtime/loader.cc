// The runtime half: loads generated code and spreads its tasks over the thread pool.
#include "runtime/features.h"
#include "runtime/loaded_code.h"
#include "tenon/sdk/host_loader.h"
#include "tenon/sdk/host_tasks.h"
#include "tenon/sdk/payload_bytes.h"

namespace tenon::cpu {
namespace {

LoadedCode load_payload(std::string_view payload) {
  sdk::PayloadReader reader(payload, kPayloadFormat);
  const uint64_t count = reader.number();
  return {reader.text(), count};
}

class Module {
 public:
  explicit Module(std::string_view payload) : code_(load_payload(payload)) {}

  static void require(const char* feature) {
    if (cpu_has(feature)) return;
    unavailable("this CPU lacks {}; compile on this machine, or with an -mcpu that it supports",
                feature);
  }

  void launch(const TenonLaunch& launch) const {
    if (launch.entry >= code_.kernels().size()) fail("there is no kernel {}", launch.entry);
    const KernelFunction kernel = code_.kernels()[launch.entry];
    sdk::run_tasks(launch, [&](void* scratch, int64_t begin, int64_t end) {
      return kernel(launch.buffers, launch.scalars, scratch, begin, end);
    });
  }

 private:
  LoadedCode code_;
};

}  // namespace
}  // namespace tenon::cpu

TENON_HOOK(llvm_load) {
  return tenon::abi::Value::pointer(&tenon::sdk::kHostLoader<tenon::cpu::Module>);
}

TENON_HOOK(llvm_native) { return tenon::abi::Value::text(tenon::cpu::native_attributes()); }
