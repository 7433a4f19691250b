// Waiting for another thread without sleeping.
#pragma once

namespace tenon {

// For each turn of a loop that polls.
inline void relax_processor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace tenon
