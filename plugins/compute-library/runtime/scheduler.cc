#include "runtime/scheduler.h"

#include <arm_compute/core/CPP/ICPPKernel.h>
#include <arm_compute/core/ITensorPack.h>
#include <arm_compute/runtime/Scheduler.h>

#include <algorithm>
#include <mutex>

namespace tenon::compute_library {
namespace {

using arm_compute::ThreadInfo;
using arm_compute::Window;

thread_local const TenonThreadPool* lent_pool = nullptr;

// The plugin's copy of the library has one scheduler for all threads. On a thread with no loan,
// this one runs everything in that thread.
class PoolScheduler : public arm_compute::IScheduler {
 public:
  void set_num_threads(unsigned) override {}
  unsigned num_threads() const override { return lent_pool == nullptr ? 1 : lent_pool->threads; }

#if TENON_ARM_COMPUTE_RELEASE >= 2411
  // The base class divides the window, and gives the parts to run_workloads.
  void schedule(arm_compute::ICPPKernel* kernel, const Hints& hints) override {
    arm_compute::ITensorPack none;
    schedule_common(kernel, hints, kernel->window(), none);
  }

  void schedule_op(arm_compute::ICPPKernel* kernel, const Hints& hints, const Window& window,
                   arm_compute::ITensorPack& tensors) override {
    schedule_common(kernel, hints, window, tensors);
  }

 private:
#else
  void schedule(arm_compute::ICPPKernel* kernel, const Hints& hints) override {
    if (hints.split_dimension() != split_dimensions_all) {
      return split(*kernel, hints.split_dimension(),
                   [&](const Window& part, const ThreadInfo& info) { kernel->run(part, info); });
    }
    // A product that can be divided along its rows or its columns, and asks which part it has.
    const size_t axis = kernel->window().num_iterations(Window::DimX) >= num_threads()
                            ? Window::DimX
                            : Window::DimY;
    split(*kernel, axis, [&](const Window& part, const ThreadInfo& info) {
      Window position;
      position.set(axis, {info.thread_id, info.num_threads});
      kernel->run_nd(part, info, position);
    });
  }

  void schedule_op(arm_compute::ICPPKernel* kernel, const Hints& hints,
                   arm_compute::ITensorPack& tensors) override {
    split(*kernel, hints.split_dimension(),
          [&](const Window& part, const ThreadInfo& info) { kernel->run_op(tensors, part, info); });
  }

 private:
  template <typename Body>
  void split(const arm_compute::ICPPKernel& kernel, size_t axis, const Body& body) {
    const Window& whole = kernel.window();
    const size_t shares = std::min<size_t>(whole.num_iterations(axis),
                                           kernel.is_parallelisable() ? num_threads() : 1);
    run_shares(shares, [&](const ThreadInfo& info) {
      body(whole.split_window(axis, info.thread_id, shares), info);
    });
  }
#endif

  void run_workloads(std::vector<Workload>& workloads) override {
    const size_t shares = std::min<size_t>(workloads.size(), num_threads());
    run_shares(shares, [&](const ThreadInfo& info) {
      for (size_t i = info.thread_id; i < workloads.size(); i += shares) workloads[i](info);
    });
  }

  // Kernels find their scratch memory by a thread's number, so each share has one of its own.
  template <typename Body>
  void run_shares(size_t shares, const Body& body) {
    auto run_range = [&](int64_t begin, int64_t end) {
      ThreadInfo info;
      info.num_threads = static_cast<int>(shares);
      info.cpu_info = &cpu_info();
      for (info.thread_id = static_cast<int>(begin); info.thread_id < end; ++info.thread_id) {
        body(info);
      }
    };
    if (lent_pool == nullptr) return run_range(0, shares);
    const TenonTasks tasks = [](void* closure, int64_t begin, int64_t end, int32_t) {
      (*static_cast<decltype(run_range)*>(closure))(begin, end);
    };
    lent_pool->parallel_for(lent_pool->self, static_cast<int64_t>(shares), tasks, &run_range);
  }
};

}  // namespace

PoolLoan::PoolLoan(const TenonThreadPool& pool) {
  static std::once_flag is_installed;
  std::call_once(is_installed,
                 [] { arm_compute::Scheduler::set(std::make_shared<PoolScheduler>()); });
  lent_pool = &pool;
}

PoolLoan::~PoolLoan() { lent_pool = nullptr; }

}  // namespace tenon::compute_library
