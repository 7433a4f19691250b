// Keeps a library usable in the child of a fork, which has none of its parent's other threads.
#pragma once

#include <pthread.h>

#include <cstdint>

namespace tenon {

// While one lives, a fork in another thread waits. Hold one around each use of a lock, and around
// calls to libraries that have locks of their own: the child could never take a lock that a thread
// of its parent held. The work must be short, and must not wait for the application, for another
// thread that takes a guard, or for another plugin.
//
// Each shared library has a set of its own.
class [[gnu::visibility("hidden")]] ForkGuard {
 public:
  ForkGuard() {
    if (held_++ == 0) pthread_rwlock_rdlock(&gate_);
  }
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard() {
    if (--held_ == 0) pthread_rwlock_unlock(&gate_);
  }

  // Not 0, and greater in a child than in its parent.
  static uint32_t generation() { return generation_; }

 private:
  // Guards that overlap must not keep a fork waiting for ever.
  static constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

  // A thread that forks under a guard of its own cannot wait.
  static void before_fork() {
    if (held_ == 0) pthread_rwlock_wrlock(&gate_);
  }
  static void in_parent() {
    if (held_ == 0) pthread_rwlock_unlock(&gate_);
  }
  static void in_child() {
    ++generation_;
    gate_ = kOpenGate;
    if (held_ != 0) pthread_rwlock_rdlock(&gate_);
  }

  // NOLINTBEGIN(readability-identifier-naming)
  static inline pthread_rwlock_t gate_ = kOpenGate;
  static inline thread_local int held_ = 0;
  static inline uint32_t generation_ = 1;
  // NOLINTEND(readability-identifier-naming)
  static inline const int kRegistration = pthread_atfork(before_fork, in_parent, in_child);
};

}  // namespace tenon
