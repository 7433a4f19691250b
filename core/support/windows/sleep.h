// Sleeping until another thread changes a word. Without futexes, GCC 12's std::atomic::wait can
// miss its notification.
#pragma once

#include <atomic>

#include "tenon/support/platform.h"

namespace tenon::platform {

inline void sleep_while(std::atomic<uint32_t>& word, uint32_t value) {
  while (word == value) WaitOnAddress(&word, &value, sizeof value, INFINITE);
}

inline void wake_one(std::atomic<uint32_t>& word) { WakeByAddressSingle(&word); }
inline void wake_all(std::atomic<uint32_t>& word) { WakeByAddressAll(&word); }

}  // namespace tenon::platform
