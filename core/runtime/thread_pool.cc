#include "tenon/runtime/thread_pool.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <limits>
#include <memory>
#include <system_error>

#include "tenon/abi/error.h"
#include "tenon/support/fork_guard.h"
#include "tenon/support/sleep.h"
#include "tenon/support/spin.h"

namespace tenon::runtime {
namespace {

using namespace std::chrono_literals;

// A chunk is this fraction of what is left of a share, so the last ones are single tasks.
constexpr uint32_t kChunkDivisor = 8;
// Long enough to outlast a step that runs on one thread, since waking costs more than a short step.
constexpr auto kSpinTime = 1ms;
// After this long, a spinning thread gives way to any other that wants its core.
constexpr auto kYieldTime = 50us;

// Returns when the condition holds, or when it is time to sleep instead.
template <typename Condition>
void spin_until(const Condition& condition) {
  if (condition()) return;
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    for (int i = 0; i < 64; ++i) {
      if (condition()) return;
      relax_processor();
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kSpinTime) return;
    if (waited > kYieldTime) std::this_thread::yield();
  }
}

}  // namespace

void ThreadPool::Share::assign(Range range) {
  unclaimed.store(std::bit_cast<uint64_t>(range), std::memory_order_release);
}

ThreadPool::Range ThreadPool::Share::claim(bool from_front) {
  uint64_t word = unclaimed.load(std::memory_order_relaxed);
  for (;;) {
    const auto [begin, end] = std::bit_cast<Range>(word);
    if (begin == end) return {};
    const uint32_t size = std::max(1U, (end - begin) / kChunkDivisor);
    const Range left = from_front ? Range{begin + size, end} : Range{begin, end - size};
    if (unclaimed.compare_exchange_weak(word, std::bit_cast<uint64_t>(left),
                                        std::memory_order_acquire, std::memory_order_relaxed)) {
      return from_front ? Range{begin, left.begin} : Range{left.end, end};
    }
  }
}

ThreadPool::ThreadPool(int threads)
    : table_{.size = sizeof(TenonThreadPool),
             .self = this,
             .threads = threads,
             .parallel_for =
                 [](void* self, int64_t count, TenonTasks tasks, void* closure) {
                   static_cast<ThreadPool*>(self)->parallel_for(count, tasks, closure);
                 },
             .park = [](void* self) { static_cast<ThreadPool*>(self)->parked_ = true; }},
      shares_(threads),
      generation_(ForkGuard::generation()) {
  workers_.reserve(threads - 1);
  try {
    for (int worker = 1; worker < threads; ++worker) {
      workers_.emplace_back(&ThreadPool::serve, this, worker);
    }
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}; ask for fewer with --threads", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  if (generation_ != ForkGuard::generation()) {
    // The handles can be neither joined nor detached: the child's own threads may have reused them.
    for (std::thread& worker : workers_) std::construct_at(&worker);
    return;
  }
  stopping_ = true;
  ++epoch_;
  platform::wake_all(epoch_);
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::parallel_for(int64_t count, TenonTasks tasks, void* closure) {
  if (count <= 0) return;
  if (count == 1 || workers_.empty() || generation_ != ForkGuard::generation() ||
      taken_.exchange(true, std::memory_order_acquire)) {
    tasks(closure, 0, count, 0);
    return;
  }
  for (int64_t first = 0; first < count;) {
    const int64_t part = std::min<int64_t>(count - first, std::numeric_limits<uint32_t>::max());
    fork_and_join({tasks, closure, first}, static_cast<uint32_t>(part));
    first += part;
  }
  taken_.store(false, std::memory_order_release);
}

void ThreadPool::fork_and_join(Loop loop, uint32_t count) {
  unfinished_.store(count, std::memory_order_relaxed);
  loop_ = loop;
  const uint64_t threads = shares_.size();
  // Rounding up gives the caller, which is sure to be running, a task before any other.
  const auto boundary = [&](uint64_t worker) {
    return static_cast<uint32_t>((count * worker + threads - 1) / threads);
  };
  for (uint64_t worker = 0; worker < threads; ++worker) {
    shares_[worker].assign({boundary(worker), boundary(worker + 1)});
  }
  parked_.store(false, std::memory_order_relaxed);
  ++epoch_;
  platform::wake_all(epoch_);

  work(0);
  spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; });
  while (const uint32_t left = unfinished_) platform::sleep_while(unfinished_, left);
}

void ThreadPool::work(int32_t worker) {
  for (size_t distance = 0; distance < shares_.size(); ++distance) {
    Share& share = shares_[(worker + distance) % shares_.size()];
    uint32_t done = 0;
    for (;;) {
      const auto [begin, end] = share.claim(distance == 0);
      if (begin == end) break;
      loop_.tasks(loop_.closure, loop_.first + begin, loop_.first + end, worker);
      done += end - begin;
    }
    if (done != 0 && unfinished_.fetch_sub(done) == done) {
      if (worker != 0) platform::wake_one(unfinished_);
      return;
    }
  }
}

void ThreadPool::serve(int32_t worker) {
  for (uint32_t seen = 0;;) {
    spin_until([&] {
      return epoch_.load(std::memory_order_relaxed) != seen ||
             parked_.load(std::memory_order_relaxed);
    });
    platform::sleep_while(epoch_, seen);
    seen = epoch_;
    if (stopping_) return;
    work(worker);
  }
}

}  // namespace tenon::runtime
