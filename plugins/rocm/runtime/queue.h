// A session's stream.
#pragma once

#include "runtime/batch.h"
#include "tenon/abi/execution.h"
#include "tenon/sdk/kernel_images.h"

namespace tenon::rocm {

// Launches are held back until a copy or a wait, and then go to the driver together.
class Queue {
 public:
  explicit Queue(const Device& device);

  void write(TenonSlice to, const void* from);
  void read(void* to, TenonSlice from);
  void copy(TenonSlice to, TenonSlice from);
  // Submits what is held back.
  void* native_handle();
  void launch(FunctionHandle function, const sdk::KernelSignature& signature,
              const TenonLaunch& launch);
  // Waits for all the work, and fails if a kernel met an index out of range.
  void synchronize();

 private:
  void flush();
  void transfer(void* to, const void* from, size_t bytes, Direction direction, const char* action);
  void wait();
  TenonSlice fault_flag() const { return {fault_flag_.get(), 0, sizeof fault_}; }

  const Device& device_;
  Owned<void*, &Api::deallocate> fault_flag_;
  // The flag's copy on the host, where a queued read may land even after a failure.
  uint32_t fault_ = 0;
  bool may_have_faulted_ = false;
  Stream stream_;
  Batch pending_;
  Batch::Graphs graphs_;
};

}  // namespace tenon::rocm
