// How NVIDIA's architectures are named, in the `arch` attribute and in the images of
// kernel_images.h. It needs no library.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace tenon::sdk::ptx {

// A name is one of these and then a compute capability, as in sm_86.
inline constexpr std::string_view kCubinPrefix = "sm_";
inline constexpr std::string_view kPtxPrefix = "compute_";

// Code for this capability or a later one waits for earlier kernels itself, so the driver may start
// it before they have ended.
inline constexpr int kOverlappingCapability = 90;
// That wait does not order loads through the read-only cache. A payload whose kernels make none
// says so with an empty image of this name, and only its kernels may overlap.
inline constexpr std::string_view kOrderedLoadsMark = "ordered-loads";

inline std::optional<int> capability_of(std::string_view name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return std::nullopt;
  int capability = 0;
  const auto [stop, error] = std::from_chars(name.begin() + prefix.size(), name.end(), capability);
  if (error != std::errc() || stop != name.end()) return std::nullopt;
  return capability;
}

}  // namespace tenon::sdk::ptx
