// Windows has no fork, so there is nothing to guard against.
#pragma once

#include <cstdint>

namespace tenon {

class [[maybe_unused]] ForkGuard {
 public:
  static uint32_t generation() { return 1; }
};

}  // namespace tenon
