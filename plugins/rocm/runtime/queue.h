// A session's stream.
#pragma once

#include <vector>

#include "runtime/device.h"
#include "tenon/abi/execution.h"
#include "tenon/sdk/kernel_images.h"

namespace tenon::rocm {

class Queue {
 public:
  explicit Queue(const Device& device);

  void write(TenonSlice to, const void* from);
  void read(void* to, TenonSlice from);
  void copy(TenonSlice to, TenonSlice from);
  void* native_handle() const { return stream_.get(); }
  void launch(FunctionHandle function, const sdk::KernelSignature& signature,
              const TenonLaunch& launch);
  // Waits for all the work, and fails if a kernel met an index out of range.
  void synchronize();

 private:
  void wait();
  TenonSlice fault_flag() const { return {fault_flag_.get(), 0, sizeof fault_}; }

  const Device& device_;
  Owned<void*, &Api::deallocate> fault_flag_;
  // The flag's copy on the host, where a queued read may land even after a failure.
  uint32_t fault_ = 0;
  bool may_have_faulted_ = false;
  Owned<StreamHandle, &Api::destroy_stream> stream_;
  // A member, so that launches do not allocate.
  std::vector<std::byte> arguments_;
};

}  // namespace tenon::rocm
