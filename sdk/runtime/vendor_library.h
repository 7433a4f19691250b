// A vendor's shared library, opened at run time. It needs only ${CMAKE_DL_LIBS}.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include "tenon/abi/error.h"
#include "tenon/support/platform.h"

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
      std::string cause;
      handle_ = platform::open_library(file, cause);
      if (handle_ != nullptr) return;
      if (first_cause.empty()) first_cause = cause;
    }
    unavailable("{}; {}", first_cause, fix_);
  }

  // Converts to any pointer to a function.
  Symbol find(const char* name) const {
    void* address = platform::find_symbol(handle_, name);
    if (address == nullptr) unavailable("{} lacks {}; {}", file_, name, fix_);
    return {address};
  }

  // Null if the library is too old to have it.
  Symbol find_optional(const char* name) const { return {platform::find_symbol(handle_, name)}; }

 private:
  std::string fix_;
  std::string file_;
  void* handle_ = nullptr;
};

// Stands for a function that the library's own header declares, and finds it on its first call.
template <typename Result, typename... Parameters>
struct Import {
  explicit Import(Result (*declared)(Parameters...));

  template <const VendorLibrary& (*Library)(), typename Name>
  static Result call(Parameters... arguments) {
    static Result (*const found)(Parameters...) = Library().find(Name::kText);
    return found(arguments...);
  }
};

}  // namespace tenon::sdk

// Within a namespace, hides the global function `name` behind one from what `library()` opens. So
// code calls it as its vendor documents it, and does not link the library.
#define TENON_IMPORT(library, name)             \
  struct name##Name {                           \
    static constexpr const char* kText = #name; \
  };                                            \
  inline constexpr auto name = &decltype(::tenon::sdk::Import(&::name))::call<library, name##Name>
