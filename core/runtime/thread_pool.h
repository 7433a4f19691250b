// The runtime's own TenonThreadPool.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "tenon/abi/execution.h"

namespace tenon::runtime {

// Each worker starts on its own contiguous share of a loop's tasks, so that from one loop to the
// next it meets the data that its core has cached. It takes small chunks from the front, and when
// it has none left, from the back of the others' shares. A loop ends when its tasks are done, not
// when every worker has been heard from: one that is asleep or descheduled holds up only its own
// chunk.
//
// The caller is worker 0. While one caller has the workers, others run their tasks themselves. So
// does every caller in the child of a fork, which has no workers.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  const TenonThreadPool& table() const { return table_; }

 private:
  // Two cache lines, which processors fetch in pairs.
  static constexpr size_t kApart = 128;

  struct Range {
    uint32_t begin = 0;
    uint32_t end = 0;
  };
  struct alignas(kApart) Share {
    // Both ends in one word. A claim needs nothing else, so a late worker's is good whichever loop
    // it falls in.
    std::atomic<uint64_t> unclaimed;

    void assign(Range range);
    Range claim(bool from_front);
  };
  // Read only by a worker that has claimed a chunk, which keeps the loop from ending.
  struct Loop {
    TenonTasks tasks = nullptr;
    void* closure = nullptr;
    int64_t first = 0;
  };

  void parallel_for(int64_t count, TenonTasks tasks, void* closure);
  void fork_and_join(Loop loop, uint32_t count);
  void work(int32_t worker);
  void serve(int32_t worker);
  void stop();

  TenonThreadPool table_;
  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  // That of the process which has the workers.
  uint32_t generation_;

  alignas(kApart) std::atomic<bool> taken_;
  alignas(kApart) std::atomic<uint32_t> unfinished_;
  // What idle workers watch.
  alignas(kApart) std::atomic<uint32_t> epoch_;
  std::atomic<bool> parked_;
  std::atomic<bool> stopping_;
  Loop loop_;
};

}  // namespace tenon::runtime
