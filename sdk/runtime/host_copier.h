// Copies host memory on a session's threads, for a device's queue. It needs no library.
#pragma once

#include <algorithm>
#include <cstddef>

#include "tenon/abi/execution.h"

namespace tenon::sdk {

// One core copies several times more slowly than the bus to a GPU. Without a pool, the caller does
// all the work.
class HostCopier {
 public:
  // A copy of no more than two pieces ends before sleeping threads could help.
  static constexpr size_t kPieceBytes = size_t{512} << 10;

  HostCopier() = default;
  explicit HostCopier(const TenonThreadPool& pool) : pool_(&pool) {}

  // Calls `copy_piece`, which must not throw, with each of [0, count).
  template <typename Task>
  void for_each_piece(size_t count, Task copy_piece) const {
    const TenonTasks tasks = [](void* task, int64_t begin, int64_t end, int32_t) {
      for (int64_t i = begin; i < end; ++i) (*static_cast<Task*>(task))(static_cast<size_t>(i));
    };
    const auto end = static_cast<int64_t>(count);
    if (pool_ == nullptr || count <= 2) return tasks(&copy_piece, 0, end, 0);
    pool_->parallel_for(pool_->self, end, tasks, &copy_piece);
    pool_->park(pool_->self);
  }

  void copy(void* to, const void* from, size_t bytes) const {
    for_each_piece((bytes + kPieceBytes - 1) / kPieceBytes, [&](size_t piece) {
      const size_t first = piece * kPieceBytes;
      std::copy_n(static_cast<const std::byte*>(from) + first, std::min(kPieceBytes, bytes - first),
                  static_cast<std::byte*>(to) + first);
    });
  }

 private:
  const TenonThreadPool* pool_ = nullptr;
};

}  // namespace tenon::sdk
