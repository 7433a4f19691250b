// Loads generated code for this machine, for a plugin's runtime half. It needs no library.
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "tenon/abi/error.h"

namespace tenon::sdk {

// A shared library that is in no folder.
class MemoryLibrary {
 public:
  explicit MemoryLibrary(std::string_view image) {
    file_.reset(fdopen(memfd_create("tenon-kernels", MFD_CLOEXEC), "w"));
    if (!file_ || std::fwrite(image.data(), image.size(), 1, file_.get()) != 1 ||
        std::fflush(file_.get()) != 0) {
      fail("cannot hold the generated code in memory: {}", std::generic_category().message(errno));
    }
    const std::string path = fmt::format("/proc/self/fd/{}", fileno(file_.get()));
    library_.reset(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
    if (!library_) unavailable("cannot load the generated code: {}", dlerror());
  }

  template <typename Function>
  Function function(const std::string& name) const {
    void* address = dlsym(library_.get(), name.c_str());
    if (address == nullptr) fail("the generated code lacks {}", name);
    return reinterpret_cast<Function>(address);
  }

 private:
  // It stays open, because dlopen knows libraries by their paths and this one's holds its number.
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
};

}  // namespace tenon::sdk
