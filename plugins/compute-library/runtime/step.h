// One library call: its function, and what Tenon does around it.
#pragma once

#include <optional>

#include "runtime/functions.h"
#include "runtime/winograd_guard.h"

namespace tenon::compute_library {

class Step {
 public:
  Step(const sdk::LibraryCall& call, const Workspace& workspace);

  void run(const TenonLaunch& launch);

 private:
  const sdk::LibraryCall& call_;
  // The function points to them.
  std::deque<Buffer> buffers_;
  std::unique_ptr<arm_compute::IFunction> function_;
  std::optional<WinogradGuard> guard_;
};

}  // namespace tenon::compute_library
