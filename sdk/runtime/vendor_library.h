// A vendor's shared library, opened at run time. It needs only ${CMAKE_DL_LIBS}.
#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string>
#include <utility>

#include "tenon/abi/error.h"

namespace tenon::sdk {

// Never unloaded, since drivers leave threads and exit handlers behind.
class VendorLibrary {
 public:
  struct Symbol {
    void* address = nullptr;

    template <typename Result, typename... Parameters>
    using Function = Result (*)(Parameters...);
    template <typename Result, typename... Parameters>
    operator Function<Result, Parameters...>() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function<Result, Parameters...>>(address);
    }
  };

  // Takes the first of `files` that opens. `fix` ends each TENON_UNAVAILABLE that this raises.
  VendorLibrary(std::initializer_list<const char*> files, std::string fix) : fix_(std::move(fix)) {
    std::string first_cause;
    for (const char* file : files) {
      file_ = file;
      handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      if (const char* cause = dlerror(); first_cause.empty()) first_cause = cause;
    }
    unavailable("{}; {}", first_cause, fix_);
  }

  // Converts to any pointer to a function.
  Symbol find(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) unavailable("{} lacks {}; {}", file_, name, fix_);
    return {address};
  }

  // Null if the library is too old to have it.
  Symbol find_optional(const char* name) const { return {dlsym(handle_, name)}; }

 private:
  std::string fix_;
  std::string file_;
  void* handle_ = nullptr;
};

}  // namespace tenon::sdk
