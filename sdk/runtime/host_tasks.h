// Spreads a launch's tasks over the thread pool, for a target on the host. It needs no library.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

#include "tenon/abi/cancellation.h"
#include "tenon/abi/error.h"
#include "tenon/abi/execution.h"

namespace tenon::sdk {

// Covers the tasks [0, launch.grid[0]) with calls of `kernel(scratch, begin, end)`, which returns
// false if an index was out of range. Throws if one was, or if the run is cancelled.
template <typename Kernel>
void run_tasks(const TenonLaunch& launch, const Kernel& kernel) {
  constexpr int64_t kChecksInALaunch = 1024;
  // Null where the runtime's TenonLaunch has no such member.
  const TenonCancellation* cancellation =
      launch.size > offsetof(TenonLaunch, cancellation) ? launch.cancellation : nullptr;
  std::atomic<bool> in_range = true;
  std::atomic<bool> is_cancelled = false;
  auto work = [&](int64_t begin, int64_t end, int32_t worker) {
    void* scratch = launch.scratch == nullptr ? nullptr : launch.scratch[worker];
    const int64_t run =
        cancellation == nullptr ? end - begin : (launch.grid[0] / kChecksInALaunch) + 1;
    for (; begin < end && !is_cancelled; begin += run) {
      if (!kernel(scratch, begin, std::min(begin + run, end))) in_range = false;
      if (is_requested(cancellation)) is_cancelled = true;
    }
  };
  const TenonTasks tasks = [](void* opaque, int64_t begin, int64_t end, int32_t worker) {
    (*static_cast<decltype(work)*>(opaque))(begin, end, worker);
  };
  launch.pool->parallel_for(launch.pool->self, launch.grid[0], tasks, &work);
  if (is_cancelled) throw_cancelled();
  if (!in_range) fail("an index is out of range; check the values of the inputs");
}

}  // namespace tenon::sdk
