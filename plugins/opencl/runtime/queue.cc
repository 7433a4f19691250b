#include "runtime/queue.h"

#include <utility>

#include "tenon/abi/error.h"

namespace tenon::opencl {

Queue::Queue(const Device& device)
    : queue_(create<CommandQueue>("create a queue", clCreateCommandQueue, device.context(),
                                  device.id(), cl_command_queue_properties{})) {
  cl_uint clear = 0;
  fault_flag_ = create<Buffer>("allocate a buffer", clCreateBuffer, device.context(),
                               CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof clear, &clear);
}

void Queue::write(TenonSlice to, const void* from) {
  check(clEnqueueWriteBuffer(queue_.get(), static_cast<cl_mem>(to.memory), CL_TRUE, to.offset,
                             to.bytes, from, 0, nullptr, nullptr),
        "copy to the device");
}

void Queue::read(void* to, TenonSlice from) {
  check(clEnqueueReadBuffer(queue_.get(), static_cast<cl_mem>(from.memory), CL_FALSE, from.offset,
                            from.bytes, to, 0, nullptr, nullptr),
        "copy from the device");
}

void Queue::copy(TenonSlice to, TenonSlice from) {
  check(clEnqueueCopyBuffer(queue_.get(), static_cast<cl_mem>(from.memory),
                            static_cast<cl_mem>(to.memory), from.offset, to.offset, from.bytes, 0,
                            nullptr, nullptr),
        "copy within the device");
}

void Queue::launch(cl_kernel kernel, size_t threads, std::array<size_t, 3> groups) {
  const std::array<size_t, 3> local{threads, 1, 1};
  const std::array<size_t, 3> global{groups[0] * threads, groups[1], groups[2]};
  check(clEnqueueNDRangeKernel(queue_.get(), kernel, global.size(), nullptr, global.data(),
                               local.data(), 0, nullptr, nullptr),
        "launch a kernel");
}

cl_mem Queue::fault_flag() {
  may_have_faulted_ = true;
  return fault_flag_.get();
}

void Queue::synchronize() {
  cl_uint fault = 0;
  const TenonSlice flag{fault_flag_.get(), 0, sizeof fault};
  const bool must_look = std::exchange(may_have_faulted_, false);
  // The wait comes first in any case: earlier reads must not outlive a failure.
  check(clFinish(queue_.get()), "finish the queued work");
  if (!must_look) return;
  check(clEnqueueReadBuffer(queue_.get(), fault_flag_.get(), CL_TRUE, 0, sizeof fault, &fault, 0,
                            nullptr, nullptr),
        "copy from the device");
  if (std::exchange(fault, 0) == 0) return;
  write(flag, &fault);
  fail("an index is out of range; check the values of the inputs");
}

}  // namespace tenon::opencl
