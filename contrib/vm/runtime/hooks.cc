// The runtime half's hook.
#include "runtime/kernel.h"
#include "tenon/sdk/host_loader.h"

namespace tenon::vm {
namespace {

class Module {
 public:
  explicit Module(std::string_view bytes) {
    sdk::PayloadReader payload(bytes, kPayloadFormat);
    for (uint64_t left = payload.number(); left > 0; --left)
      kernels_.emplace_back(Bytecode::read(payload));
  }

  void launch(const TenonLaunch& step) const {
    if (step.entry >= kernels_.size()) fail("there is no kernel {}", step.entry);
    kernels_[step.entry].run(step);
  }

 private:
  std::vector<Kernel> kernels_;
};

}  // namespace
}  // namespace tenon::vm

TENON_HOOK(vm_load) {
  return tenon::abi::Value::pointer(&tenon::sdk::kHostLoader<tenon::vm::Module>);
}
