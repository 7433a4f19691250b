// Errors inside one library. `abi::guard` turns them into values at its boundary.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "tenon/abi/function.h"

namespace tenon {

class Error : public std::runtime_error {
 public:
  Error(TenonStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  TenonStatus status() const { return status_; }

 private:
  TenonStatus status_;
};

// The input is at fault. The message names the cause and, where there is one, the fix.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(TENON_FAILED, fmt::format(format, std::forward<Args>(args)...));
}

// This machine lacks a plugin, a driver or a device.
template <typename... Args>
[[noreturn]] void unavailable(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(TENON_UNAVAILABLE, fmt::format(format, std::forward<Args>(args)...));
}

// Tenon, or the plugin that throws this, is at fault.
template <typename... Args>
[[noreturn]] void bug(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(TENON_BUG, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tenon
