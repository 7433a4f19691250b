#include "openmp_pool.h"

#include <algorithm>
#include <exception>
#include <thread>

#include "tenon/support/spin.h"

namespace tenon::python {
namespace {

template <typename Condition>
void spin_until(const Condition& condition) {
  constexpr int kSpinsBeforeYielding = 4096;
  for (int64_t spins = 0; !condition(); ++spins) {
    if (spins >= kSpinsBeforeYielding) std::this_thread::yield();
    relax_processor();
  }
}

}  // namespace

OpenMpPool::OpenMpPool(OpenMp library, int threads)
    : library_(library),
      table_{.size = sizeof table_,
             .self = this,
             .threads = threads,
             .parallel_for =
                 [](void* self, int64_t count, TenonTasks tasks, void* closure) {
                   static_cast<OpenMpPool*>(self)->parallel_for(count, tasks, closure);
                 },
             .park = [](void* self) { static_cast<OpenMpPool*>(self)->was_parked_ = true; }},
      shares_(threads) {}

void OpenMpPool::in_parallel(std::function<void(int)> body) const {
  std::pair call(&body, library_.thread_number);
  const auto start = [](void* data) {
    const auto [function, thread_number] = *static_cast<decltype(call)*>(data);
    (*function)(thread_number());
  };
  library_.parallel(start, &call, table_.threads, 0);
}

void OpenMpPool::keep_threads(const std::function<void()>& body) {
  if (was_parked_ || table_.threads == 1) return body();
  std::exception_ptr failure;
  keeps_threads_ = true;
  in_parallel([&](int worker) {
    if (worker != 0) return serve(worker);
    try {
      body();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    keeps_threads_ = false;
  });
  if (failure) std::rethrow_exception(failure);
}

void OpenMpPool::serve(int worker) {
  for (uint64_t served = 0;;) {
    uint64_t phase = 0;
    spin_until([&] {
      phase = phase_.load(std::memory_order_relaxed);
      return (phase % 2 == 1 && phase != served) || !keeps_threads_;
    });
    if (!keeps_threads_) return;
    ++joined_;
    if (phase_ == phase) work(worker);
    --joined_;
    served = phase;
  }
}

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
  if (!keeps_threads_) return in_parallel([this](int worker) { work(worker); });
  ++phase_;
  work(0);
  ++phase_;
  spin_until([&] { return joined_ == 0; });
}

// The library may give fewer threads than it was asked for, so each goes through all the shares.
void OpenMpPool::work(int worker) {
  constexpr int64_t kChunksOfTheRest = 8;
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
