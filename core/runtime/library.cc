#include "tenon/runtime/library.h"

#include <dlfcn.h>

#include <boost/dll/shared_library.hpp>

#include "tenon/abi/error.h"
#include "tenon/runtime/architecture.h"
#include "tenon/runtime/locations.h"
#include "tenon/support/fork_guard.h"

namespace tenon::runtime {

bool Library::is_loaded() const {
  const ForkGuard no_fork;
  const std::lock_guard lock(mutex_);
  return handle_ != nullptr;
}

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

void Library::open() const {
  namespace mode = boost::dll::load_mode;
  const ForkGuard no_fork;
  const std::lock_guard lock(mutex_);
  if (handle_) return;
  if (const std::string why = why_missing(); !why.empty()) unavailable("{}", why);
  // Boost's modes are dlopen's own flags.
  const auto flags = mode::rtld_now | mode::rtld_local | static_cast<mode::type>(RTLD_NODELETE);
  std::error_code error;
  auto opened = std::make_shared<boost::dll::shared_library>(path_, error, flags);
  if (error) {
    // Boost's own code is "bad file descriptor", whatever the cause.
    const char* cause = dlerror();
    unavailable("cannot load {}: {}", path_, cause != nullptr ? cause : error.message());
  }
  handle_ = std::move(opened);
}

TenonFunction Library::resolve(const std::string& symbol) const {
  open();
  // A fork that waited for open() knows nothing of the library's own guards, so it goes first.
  const ForkGuard no_fork;
  if (!handle_->has(symbol)) {
    unavailable("{} does not export '{}', which its manifest names; reinstall its plugin", path_,
                symbol);
  }
  return &handle_->get<std::remove_pointer_t<TenonFunction>>(symbol);
}

}  // namespace tenon::runtime
