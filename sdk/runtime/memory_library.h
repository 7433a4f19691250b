// Loads generated code for this machine, for a plugin's runtime half. It needs no library.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tenon/abi/error.h"
#include "tenon/support/fork_guard.h"
#include "tenon/support/platform.h"

namespace tenon::sdk {

// A shared library that is in no folder, and holds no file descriptor. The system's loader loads
// it.
class MemoryLibrary {
 public:
  explicit MemoryLibrary(std::string_view image) {
    const ForkGuard no_fork;
    std::string cause;
    library_.reset(platform::open_library_image(image, cause));
    if (!library_) unavailable("cannot load the generated code: {}", cause);
  }

  template <typename Function>
  Function function(const std::string& name) const {
    void* address = platform::find_symbol(library_.get(), name.c_str());
    if (address == nullptr) fail("the generated code lacks {}", name);
    return reinterpret_cast<Function>(address);
  }

 private:
  static void unload(void* library) {
    const ForkGuard no_fork;
    platform::close_library_image(library);
  }

  std::unique_ptr<void, void (*)(void*)> library_{nullptr, unload};
};

}  // namespace tenon::sdk
