// A session's in-order queue.
#pragma once

#include <array>

#include "runtime/device.h"
#include "tenon/abi/execution.h"

namespace tenon::opencl {

class Queue {
 public:
  explicit Queue(const Device& device);

  void write(TenonSlice to, const void* from);
  void read(void* to, TenonSlice from);
  void copy(TenonSlice to, TenonSlice from);
  void* native_handle() const { return queue_.get(); }
  // `groups` counts workgroups of `threads`.
  void launch(cl_kernel kernel, size_t threads, std::array<size_t, 3> groups);
  // For the next kernel, which sets it if an index is out of range.
  cl_mem fault_flag();
  // Waits for all the work, and fails if the fault flag was set.
  void synchronize();

 private:
  CommandQueue queue_;
  Buffer fault_flag_;
  bool may_have_faulted_ = false;
};

}  // namespace tenon::opencl
