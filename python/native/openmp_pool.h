// A pool that borrows the threads of an OpenMP library, so that it and the library's other users do
// not spin against each other.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "tenon/abi/runtime_api.h"

namespace tenon::python {

// GOMP_parallel and omp_get_thread_num, which the libraries of GCC, LLVM and Intel all have.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
  int (*thread_number)() = nullptr;
};

// For one session.
class OpenMpPool {
 public:
  OpenMpPool(OpenMp library, int threads);
  OpenMpPool(const OpenMpPool&) = delete;
  OpenMpPool& operator=(const OpenMpPool&) = delete;

  const TenonThreadPool& table() const { return table_; }
  // Runs `body` on this thread, while the others wait for its loops. That spares each loop the
  // library's barriers, which make system calls. It is not done once the session has parked the
  // pool.
  void keep_threads(const std::function<void()>& body);

 private:
  // A worker starts with the same tasks in every run, whose data its cache may still hold.
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  void in_parallel(std::function<void(int worker)> body) const;
  void parallel_for(int64_t count, TenonTasks tasks, void* closure);
  void work(int worker);
  void serve(int worker);

  OpenMp library_;
  TenonThreadPool table_;
  std::vector<Share> shares_;
  TenonTasks tasks_ = nullptr;
  void* closure_ = nullptr;
  bool was_parked_ = false;
  std::atomic<bool> keeps_threads_;
  // Odd while kept threads may join a loop.
  alignas(64) std::atomic<uint64_t> phase_;
  std::atomic<int> joined_;
};

}  // namespace tenon::python
