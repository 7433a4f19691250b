#include "tenon/runtime/library.h"

#include "tenon/abi/error.h"
#include "tenon/runtime/architecture.h"
#include "tenon/runtime/locations.h"
#include "tenon/support/fork_guard.h"
#include "tenon/support/platform.h"

namespace tenon::runtime {

bool Library::is_for_this_machine() const {
  return architecture_.empty() || is_this_architecture(architecture_);
}

std::string Library::why_missing() const {
  if (file_exists(path_)) return "";
  if (!is_for_this_machine()) {
    return fmt::format("its library exists only for {}, and this machine is {}", architecture_,
                       kArchitecture);
  }
  return fmt::format("the library {} is missing; {}", path_,
                     package_.empty() ? "reinstall its plugin" : "install the package " + package_);
}

void* Library::open() const {
  const ForkGuard no_fork;
  if (void* opened = handle_) return opened;
  if (const std::string why = why_missing(); !why.empty()) unavailable("{}", why);
  // Threads that race here get the same handle.
  std::string cause;
  void* opened = platform::open_library(path_, cause);
  if (opened == nullptr) unavailable("cannot load {}: {}", path_, cause);
  return handle_ = opened;
}

TenonFunction Library::resolve(const std::string& symbol) const {
  void* library = open();
  // A fork that waited for open() knows nothing of the library's own guards, so it goes first.
  const ForkGuard no_fork;
  void* address = platform::find_symbol(library, symbol.c_str());
  if (address == nullptr) {
    unavailable("{} does not export '{}', which its manifest names; reinstall its plugin", path_,
                symbol);
  }
  return reinterpret_cast<TenonFunction>(address);
}

}  // namespace tenon::runtime
