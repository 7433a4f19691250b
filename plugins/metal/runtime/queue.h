// A session's command queue. Launches gather in one command buffer until the host needs them done.
#pragma once

#include <vector>

#include "runtime/device.h"
#include "tenon/abi/execution.h"
#include "tenon/sdk/kernel_images.h"

namespace tenon::metal {

class Queue {
 public:
  explicit Queue(const Device& device);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  void write(TenonSlice to, const void* from);
  void read(void* to, TenonSlice from);
  void copy(TenonSlice to, TenonSlice from);
  void launch(Id pipeline, const sdk::KernelSignature& signature, const TenonLaunch& launch);
  // Waits for all the work, and fails if a kernel met an index out of range.
  void synchronize();

 private:
  Id encoder();
  // Commits the gathered launches, and waits for them.
  void finish();

  Owned queue_;
  Owned fault_flag_;
  // Both or neither are set. The encoder is serial: each dispatch sees what earlier ones wrote.
  Owned commands_;
  Owned encoder_;
  // A member, so that launches do not allocate.
  std::vector<int32_t> dims_;
};

}  // namespace tenon::metal
