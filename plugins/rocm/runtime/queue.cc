#include "runtime/queue.h"

#include <span>
#include <utility>

namespace tenon::rocm {
namespace {

void* address_of(TenonSlice slice) { return static_cast<std::byte*>(slice.memory) + slice.offset; }

}  // namespace

Queue::Queue(const Device& device)
    : device_(device),
      fault_flag_(device.allocate(sizeof fault_), {&device}),
      stream_(create_stream(device)) {
  write(fault_flag(), &fault_);
}

void Queue::transfer(void* to, const void* from, size_t bytes, Direction direction,
                     const char* action) {
  flush();
  check(device_.call(&Api::copy, to, from, bytes, direction, stream_.get()), action);
}

void Queue::write(TenonSlice to, const void* from) {
  transfer(address_of(to), from, to.bytes, Direction::HostToDevice, "copy to the device");
  // If the caller's memory is pinned, the copy has only been queued.
  wait();
}

void Queue::read(void* to, TenonSlice from) {
  transfer(to, address_of(from), from.bytes, Direction::DeviceToHost, "copy from the device");
}

void Queue::copy(TenonSlice to, TenonSlice from) {
  transfer(address_of(to), address_of(from), from.bytes, Direction::DeviceToDevice,
           "copy within the device");
}

void* Queue::native_handle() {
  flush();
  return stream_.get();
}

void Queue::launch(FunctionHandle function, const sdk::KernelSignature& signature,
                   const TenonLaunch& launch) {
  // Pointers come first, so no argument needs padding.
  for (const TenonSlice& slice : std::span(launch.buffers, launch.buffer_count)) {
    pending_.add_argument(address_of(slice));
  }
  if (signature.has_fault_flag) {
    pending_.add_argument(fault_flag_.get());
    may_have_faulted_ = true;
  }
  for (const int64_t dim : std::span(launch.scalars, launch.scalar_count)) {
    pending_.add_argument(static_cast<int32_t>(dim));
  }
  pending_.add_launch(function, std::to_array(launch.grid), signature.threads);
}

void Queue::flush() {
  try {
    pending_.submit(device_, stream_.get(), graphs_);
  } catch (...) {
    // Earlier reads must not outlive a failure.
    pending_.clear();
    device_.call(&Api::synchronize, stream_.get());
    throw;
  }
  pending_.clear();
}

void Queue::wait() {
  flush();
  check(device_.call(&Api::synchronize, stream_.get()), "finish the queued work");
}

void Queue::synchronize() {
  // The wait comes first in any case: earlier reads must not outlive a failure.
  wait();
  if (!std::exchange(may_have_faulted_, false)) return;
  read(&fault_, fault_flag());
  wait();
  if (std::exchange(fault_, 0) == 0) return;
  write(fault_flag(), &fault_);
  fail("an index is out of range; check the values of the inputs");
}

}  // namespace tenon::rocm
