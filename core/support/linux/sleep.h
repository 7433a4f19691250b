// Sleeping until another thread changes a word.
#pragma once

#include <atomic>
#include <cstdint>

namespace tenon::platform {

inline void sleep_while(std::atomic<uint32_t>& word, uint32_t value) { word.wait(value); }

// Call one after changing the word. They are cheap if no thread sleeps.
inline void wake_one(std::atomic<uint32_t>& word) { word.notify_one(); }
inline void wake_all(std::atomic<uint32_t>& word) { word.notify_all(); }

}  // namespace tenon::platform
