// The architecture and the system that the runtime was built for.
#pragma once

#include <string_view>

#include "tenon/support/platform.h"

namespace tenon::runtime {

inline constexpr std::string_view kArchitecture = TENON_ARCHITECTURE;

// Takes a triple, or its first part alone.
inline bool is_this_architecture(std::string_view triple) {
  const auto canonical = [](std::string_view name) -> std::string_view {
    if (name == "amd64") return "x86_64";
    return name == "arm64" ? "aarch64" : name;
  };
  return canonical(triple.substr(0, triple.find('-'))) == canonical(kArchitecture);
}

// Code for other systems is alike as far as the runtime can tell.
inline bool is_this_system(std::string_view triple) {
  return (triple.find("-windows") != std::string_view::npos) == platform::kIsWindows;
}

}  // namespace tenon::runtime
