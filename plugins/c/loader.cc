// The runtime half: builds the payload with the system's C compiler, and calls its kernels.
#include <iterator>
#include <sstream>

#include "payload.h"
#include "tenon/abi/call.h"
#include "tenon/sdk/external_tool.h"
#include "tenon/sdk/host_loader.h"
#include "tenon/sdk/memory_library.h"

namespace tenon::c99 {
namespace {

// It is no attribute, since a tenon.toml in the working directory must not choose what runs.
sdk::Tool compiler() {
  const char* variable = secure_getenv("CC");
  std::istringstream words(variable != nullptr ? variable : "");
  std::vector<std::string> command(std::istream_iterator<std::string>(words), {});
  if (command.empty()) command = {"cc"};
  return {command, "builds the c target's code", "install a C compiler, or name one in CC"};
}

std::string build_library(std::string_view payload) {
  if (!payload.starts_with(kPayloadFormat)) {
    unavailable("the c target's code has a format that this plugin does not read; upgrade it");
  }
  const sdk::Tool tool = compiler();
  const sdk::ToolFolder folder;
  const sdk::ToolResult result =
      folder.run(tool, {"-std=c99", "-O2", "-fPIC", "-shared", "-o", folder.path("kernels.so"),
                        folder.write("kernels.c", payload), "-lm"});
  if (!result.succeeded) {
    fail("{} cannot build the c target's code; name another compiler in CC:\n{}", tool.command[0],
         result.printed);
  }
  return folder.read("kernels.so");
}

class Module {
 public:
  explicit Module(std::string_view payload)
      : library_(build_library(payload)),
        launch_(library_.function<LaunchFunction>(kLaunchFunction)) {}

  void launch(const TenonLaunch& step) const {
    if (launch_(step.entry, step.buffers, step.scalars) != 0) {
      fail("an index is out of range; check the values of the inputs");
    }
  }

 private:
  sdk::MemoryLibrary library_;
  LaunchFunction launch_;
};

}  // namespace
}  // namespace tenon::c99

TENON_HOOK(c_load) {
  // Without a compiler the target cannot run here, and an artifact's next variant is tried.
  tenon::sdk::ToolFolder().run(tenon::c99::compiler(), {"--version"});
  return tenon::abi::Value::pointer(&tenon::sdk::kHostLoader<tenon::c99::Module>);
}
