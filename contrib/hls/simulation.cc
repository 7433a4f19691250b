// The runtime half, a C simulation: the system's C++ compiler builds the kernels, and ignores their
// directives.
#include "payload.h"
#include "tenon/sdk/host_compiler.h"
#include "tenon/sdk/host_loader.h"
#include "tenon/sdk/memory_library.h"

namespace tenon::hls {
namespace {

using Compiler = sdk::c::HostCompiler<sdk::c::kCpp14>;

std::string_view source_of(std::string_view payload) {
  if (payload.starts_with(kPayloadFormat)) return payload;
  unavailable("the hls target's code has a format that this plugin does not read; upgrade it");
}

class Module {
 public:
  Module(const Compiler& compiler, std::string_view payload)
      : library_(compiler.build(source_of(payload))),
        launch_(library_.function<sdk::c::LaunchFunction>(sdk::c::kLaunchFunction)) {}

  // The kernels have neither tasks nor scratch memory.
  void launch(const TenonLaunch& step) const {
    if (launch_(step.entry, step.buffers, step.scalars, nullptr, nullptr) != 0)
      fail("an index is out of range; check the values of the inputs");
  }

 private:
  sdk::MemoryLibrary library_;
  sdk::c::LaunchFunction launch_;
};

}  // namespace
}  // namespace tenon::hls

TENON_HOOK(hls_load) {
  using namespace tenon::hls;
  return tenon::abi::Value::pointer(&tenon::sdk::kHostLoaderWith<Compiler, Module>);
}
