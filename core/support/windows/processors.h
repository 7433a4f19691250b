// How many threads are worth starting.
#pragma once

#include <algorithm>
#include <bit>

#include "tenon/support/platform.h"

namespace tenon::platform {

// Of the process's own group, which has up to 64.
inline int usable_processors() {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
  return std::max(1, std::popcount(allowed));
}

}  // namespace tenon::platform
