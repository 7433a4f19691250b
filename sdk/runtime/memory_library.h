// Loads generated code for this machine, for a plugin's runtime half. It needs no library.
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "tenon/abi/error.h"
#include "tenon/support/fork_guard.h"

namespace tenon::sdk {

// A shared library that is in no folder, and holds no file descriptor.
class MemoryLibrary {
 public:
  explicit MemoryLibrary(std::string_view image) {
    const int descriptor = memfd_create("tenon-kernels", MFD_CLOEXEC);
    const auto close = [](FILE* file) { std::fclose(file); };
    const std::unique_ptr<FILE, decltype(close)> file(descriptor < 0 ? nullptr
                                                                     : fdopen(descriptor, "w"));
    struct stat status{};
    if (!file || std::fwrite(image.data(), 1, image.size(), file.get()) != image.size() ||
        std::fflush(file.get()) != 0 || fstat(descriptor, &status) != 0) {
      fail("cannot hold the generated code in memory: {}", std::generic_category().message(errno));
    }
    const ForkGuard no_fork;
    library_.reset(dlopen(unique_path(descriptor, status.st_ino).c_str(), RTLD_NOW | RTLD_LOCAL));
    if (!library_) unavailable("cannot load the generated code: {}", dlerror());
  }

  template <typename Function>
  Function function(const std::string& name) const {
    void* address = dlsym(library_.get(), name.c_str());
    if (address == nullptr) fail("the generated code lacks {}", name);
    return reinterpret_cast<Function>(address);
  }

 private:
  // For a path that it has seen, dlopen returns the library that it already has, and descriptors'
  // numbers are reused. So the path also spells the inode, in binary, with parts that lead nowhere.
  static std::string unique_path(int descriptor, ino_t inode) {
    std::string path = "/proc/self/fd/";
    for (; inode != 0; inode /= 2) path += inode % 2 == 0 ? "/" : "./";
    return path + std::to_string(descriptor);
  }

  static void unload(void* library) {
    const ForkGuard no_fork;
    dlclose(library);
  }

  std::unique_ptr<void, void (*)(void*)> library_{nullptr, unload};
};

}  // namespace tenon::sdk
