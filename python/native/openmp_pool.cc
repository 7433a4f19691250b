#include "openmp_pool.h"

#include <algorithm>

namespace tenon::python {

OpenMpPool::OpenMpPool(OpenMp library, int threads)
    : library_(library),
      table_{.size = sizeof table_,
             .self = this,
             .threads = threads,
             .parallel_for =
                 [](void* self, int64_t count, TenonTasks tasks, void* closure) {
                   static_cast<OpenMpPool*>(self)->parallel_for(count, tasks, closure);
                 },
             .park = [](void*) {}},
      shares_(threads) {}

void OpenMpPool::parallel_for(int64_t count, TenonTasks tasks, void* closure) {
  const int64_t threads = table_.threads;
  if (count <= 0) return;
  if (count == 1 || threads == 1) return tasks(closure, 0, count, 0);
  for (int64_t worker = 0; worker < threads; ++worker) {
    shares_[worker].next.store((count * worker + threads - 1) / threads, std::memory_order_relaxed);
    shares_[worker].end = (count * (worker + 1) + threads - 1) / threads;
  }
  tasks_ = tasks;
  closure_ = closure;
  library_.parallel([](void* self) { static_cast<OpenMpPool*>(self)->work(); }, this, threads, 0);
}

// The library may give fewer threads than it was asked for, so each goes through all the shares.
void OpenMpPool::work() {
  constexpr int64_t kChunksOfTheRest = 8;
  const int worker = library_.thread_number();
  for (size_t distance = 0; distance < shares_.size(); ++distance) {
    Share& share = shares_[(worker + distance) % shares_.size()];
    int64_t begin = share.next.load(std::memory_order_relaxed);
    while (begin < share.end) {
      const int64_t end = begin + std::max<int64_t>((share.end - begin) / kChunksOfTheRest, 1);
      if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
      tasks_(closure_, begin, end, worker);
      begin = end;
    }
  }
}

}  // namespace tenon::python
