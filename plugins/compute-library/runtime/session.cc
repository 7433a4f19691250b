#include "runtime/session.h"

#include <arm_compute/runtime/Allocator.h>
#include <arm_compute/runtime/BlobLifetimeManager.h>
#include <arm_compute/runtime/MemoryManagerOnDemand.h>
#include <arm_compute/runtime/PoolManager.h>

#include "runtime/scheduler.h"
#include "runtime/step.h"

namespace tenon::compute_library {
namespace {

// The library reports its own errors as standard exceptions.
template <typename Body>
void call_library(const TenonThreadPool& pool, const Body& body) {
  const PoolLoan loan(pool);
  try {
    body();
  } catch (const Error&) {
    throw;
  } catch (const std::runtime_error& error) {
    fail("the Arm Compute Library failed: {}; pin the node to another target", error.what());
  }
}

}  // namespace

struct Session::Steps {
  arm_compute::Allocator allocator;
  std::shared_ptr<arm_compute::MemoryManagerOnDemand> workspace =
      std::make_shared<arm_compute::MemoryManagerOnDemand>(
          std::make_shared<arm_compute::BlobLifetimeManager>(),
          std::make_shared<arm_compute::PoolManager>());
  std::deque<Step> list;
};

Session::Session(const Model& model, const TenonThreadPool& pool)
    : steps_(std::make_unique<Steps>()) {
  call_library(pool, [&] {
    for (const sdk::LibraryCall& call : model.calls) {
      steps_->list.emplace_back(call, steps_->workspace);
    }
    steps_->workspace->populate(steps_->allocator, 1);
  });
}

Session::~Session() = default;

void Session::launch(const TenonLaunch& launch) {
  call_library(*launch.pool, [&] { steps_->list[launch.entry].run(launch); });
}

}  // namespace tenon::compute_library
