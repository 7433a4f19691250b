// Checks the features that gpu::emit_sources makes a program require. It needs no library.
#pragma once

#include <charconv>
#include <cstdint>
#include <string_view>

#include "tenon/abi/error.h"

namespace tenon::sdk {

// For one workgroup.
struct DeviceLimits {
  int64_t threads = 0;
  int64_t shared_bytes = 0;
  int64_t buffers = 0;
};

// `feature` is an attribute's name, "=", and the most that a kernel uses.
inline void require_limit(std::string_view feature, const DeviceLimits& limits) {
  const std::string_view name = feature.substr(0, feature.find('='));
  const int64_t* most = nullptr;
  if (name == "max-threads") most = &limits.threads;
  if (name == "max-shared-bytes") most = &limits.shared_bytes;
  if (name == "max-buffers") most = &limits.buffers;
  int64_t used = 0;
  if (most == nullptr || name == feature ||
      std::from_chars(feature.begin() + name.size() + 1, feature.end(), used).ec != std::errc()) {
    unavailable("this plugin does not know the feature '{}'; upgrade it", feature);
  }
  if (used <= *most) return;
  unavailable("the code needs {0} = {1}, and the device allows {2}; compile it with {0} = {2}",
              name, used, *most);
}

}  // namespace tenon::sdk
