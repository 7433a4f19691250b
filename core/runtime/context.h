// All that the runtime would otherwise keep in globals.
#pragma once

#include <map>
#include <mutex>

#include "tenon/runtime/config.h"
#include "tenon/runtime/registry.h"
#include "tenon/runtime/thread_pool.h"
#include "tenon/support/fork_guard.h"
#include "tenon/support/processors.h"

namespace tenon::runtime {

class Context {
 public:
  explicit Context(Config config)
      : config_(std::move(config)),
        registry_(config_),
        threads_(config_.threads > 0 ? config_.threads : platform::usable_processors()) {}

  const Config& config() const { return config_; }
  Registry& registry() { return registry_; }
  const Registry& registry() const { return registry_; }

  int threads() const { return threads_; }
  // The first call in each process starts the threads.
  const TenonThreadPool& pool() const {
    const ForkGuard no_fork;
    const std::lock_guard lock(mutex_);
    return pools_.try_emplace(ForkGuard::generation(), threads_).first->second.table();
  }

 private:
  Config config_;
  Registry registry_;
  int threads_;
  mutable std::mutex mutex_;
  // By generation, since sessions from before a fork keep theirs.
  mutable std::map<uint32_t, ThreadPool> pools_;
};

}  // namespace tenon::runtime
