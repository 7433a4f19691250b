// The runtime half: makes a region's primitives, and shares the processors with oneDNN's threads.
#include "tenon/sdk/library/loader.h"

#include <map>

#include "runtime/step.h"
#include "tenon/support/fork_guard.h"

// OpenMP 5.0's own declarations. Each compiler has an omp.h that the others cannot read, and Debian
// installs only one version of clang's at a time.
extern "C" {
int omp_get_max_threads();
void omp_set_num_threads(int threads);
int omp_get_initial_device();
int omp_pause_resource(int kind, int device);
}

namespace tenon::onednn {
namespace {

// oneDNN uses as many threads as OpenMP offers the calling thread. The application's own choice
// comes back afterwards.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads) { omp_set_num_threads(threads); }
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

// OpenMP's idle threads spin for milliseconds, on the processors that the next target needs. Only
// the environment can shorten that, so they are ended instead. Only this thread's team is, and no
// device that the application offloads to is touched.
void release_threads() {
  constexpr int kSoftPause = 1;
  omp_pause_resource(kSoftPause, omp_get_initial_device());
}

// A forked child would wait for ever for the idle team of the thread that forked.
[[maybe_unused]] const int kForkRegistration = pthread_atfork(release_threads, nullptr, nullptr);

template <typename Body>
void call_onednn(int threads, const Body& body) {
  const ForkGuard no_fork;
  const ThreadLimit limit(threads);
  try {
    body();
  } catch (const dnnl::error& error) {
    fail("oneDNN {}; pin the node to another target", error.what());
  }
}

class Model {
 public:
  Model(const std::vector<sdk::LibraryCall>& calls, WeightStore& weights)
      : calls_(calls), weights_(weights) {}

  // A primitive is made for one number of threads.
  std::deque<Step>& steps_for(int threads) {
    const std::scoped_lock lock(mutex_);
    std::deque<Step>& steps = steps_by_threads_[threads];
    while (steps.size() < calls_.size()) {
      steps.emplace_back(calls_[steps.size()], steps, weights_);
    }
    return steps;
  }

 private:
  const std::vector<sdk::LibraryCall>& calls_;
  WeightStore& weights_;
  std::mutex mutex_;
  std::map<int, std::deque<Step>> steps_by_threads_;
};

class Session {
 public:
  Session(Model& model, const TenonThreadPool& pool) {
    call_onednn(pool.threads, [&] {
      steps_ = &model.steps_for(pool.threads);
      stream_ = dnnl::stream(cpu_engine());
      size_t bytes = 1;
      for (const Step& step : *steps_) bytes = std::max(bytes, step.scratch_bytes());
      scratch_ = {
          {{static_cast<int64_t>(bytes)}, dnnl::memory::data_type::u8, dnnl::memory::format_tag::a},
          cpu_engine()};
      for (const Step& step : *steps_) {
        bindings_.push_back(step.bind(static_cast<std::byte*>(scratch_.get_data_handle())));
      }
    });
  }

  void launch(const TenonLaunch& launch) {
    launch.pool->park(launch.pool->self);
    call_onednn(launch.pool->threads,
                [&] { (*steps_)[launch.entry].run(launch, bindings_[launch.entry], stream_); });
    if (launch.entry + 1 == steps_->size() && launch.pool->threads > 1) release_threads();
  }

 private:
  std::deque<Step>* steps_ = nullptr;
  dnnl::stream stream_;
  dnnl::memory scratch_;
  std::vector<Step::Binding> bindings_;
};

}  // namespace
}  // namespace tenon::onednn

TENON_HOOK(tenon_dnnl_load) {
  namespace plugin = tenon::onednn;
  return tenon::abi::Value::pointer(
      &tenon::sdk::LibraryLoader<plugin::Model, plugin::Session, plugin::WeightStore>::kLoader);
}
