#include "runtime/queue.h"

#include <array>
#include <bit>
#include <span>
#include <utility>

namespace tenon::rocm {
namespace {

void* address_of(TenonSlice slice) { return static_cast<std::byte*>(slice.memory) + slice.offset; }

}  // namespace

Queue::Queue(const Device& device)
    : device_(device), fault_flag_(device.allocate(sizeof fault_), {&device}) {
  StreamHandle stream = nullptr;
  check(device.call(&Api::create_stream, &stream, kStreamNonBlocking), "create a stream");
  stream_ = {stream, {&device}};
  write(fault_flag(), &fault_);
}

void Queue::write(TenonSlice to, const void* from) {
  check(device_.call(&Api::copy, address_of(to), from, to.bytes, Direction::HostToDevice,
                     stream_.get()),
        "copy to the device");
  // If the caller's memory is pinned, the copy has only been queued.
  wait();
}

void Queue::read(void* to, TenonSlice from) {
  check(device_.call(&Api::copy, to, address_of(from), from.bytes, Direction::DeviceToHost,
                     stream_.get()),
        "copy from the device");
}

void Queue::copy(TenonSlice to, TenonSlice from) {
  check(device_.call(&Api::copy, address_of(to), address_of(from), from.bytes,
                     Direction::DeviceToDevice, stream_.get()),
        "copy within the device");
}

void Queue::launch(FunctionHandle function, const sdk::KernelSignature& signature,
                   const TenonLaunch& launch) {
  // Pointers come first, so no argument needs padding.
  arguments_.clear();
  const auto pass = [&](auto argument) {
    const auto bytes = std::as_bytes(std::span(&argument, 1));
    arguments_.insert(arguments_.end(), bytes.begin(), bytes.end());
  };
  for (const TenonSlice& slice : std::span(launch.buffers, launch.buffer_count)) {
    pass(address_of(slice));
  }
  if (signature.has_fault_flag) {
    pass(fault_flag_.get());
    may_have_faulted_ = true;
  }
  for (const int64_t dim : std::span(launch.scalars, launch.scalar_count)) {
    pass(static_cast<int32_t>(dim));
  }

  size_t size = arguments_.size();
  std::array<void*, 5> extra{std::bit_cast<void*>(kLaunchBufferPointer), arguments_.data(),
                             std::bit_cast<void*>(kLaunchBufferSize), &size,
                             std::bit_cast<void*>(kLaunchEnd)};
  check(device_.call(&Api::launch, function, launch.grid[0], launch.grid[1], launch.grid[2],
                     signature.threads, 1, 1, 0, stream_.get(), nullptr, extra.data()),
        "launch a kernel");
}

void Queue::wait() {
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
