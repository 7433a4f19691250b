#include "runtime/queue.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tenon::cuda {
namespace {

constexpr size_t kPieceBytes = sdk::HostCopier::kPieceBytes;

// The bus should not stand idle for long, but the host takes as long to submit a piece as to stage
// 30 KiB.
constexpr size_t kUploadPieceBytes = size_t{160} << 10;

// A large upload is staged by many threads at once.
size_t upload_piece(size_t bytes) {
  return bytes > 4 * kPieceBytes ? 16 * kPieceBytes : kUploadPieceBytes;
}

}  // namespace

// A stream without flags comes after what the process has queued on the default stream.
Queue::Queue(const Device& device)
    : device_(device),
      stream_(device.create("create a stream", driver().stream_destroy, driver().stream_create, 0)),
      order_(device.create("create an event", driver().event_destroy, driver().event_create,
                           kEventDisableTiming)),
      staging_(device),
      fault_flag_(device.allocate(sizeof(uint32_t))) {
  clear_fault_flag();
}

void Queue::or_abandon(const auto& submission) {
  try {
    submission();
  } catch (...) {
    pending_.clear();
    driver().stream_synchronize(stream_.get());
    staging_.release(false);
    throw;
  }
}

void Queue::write(TenonSlice to, const void* from) {
  const Device::Current current(device_);
  const size_t piece = upload_piece(to.bytes);
  for (size_t done = 0, bytes = 0; done < to.bytes; done += bytes) {
    bytes = std::min(to.bytes - done, piece);
    make_room(done == 0 ? to.bytes : bytes);
    std::byte* staged = staging_.take(bytes);
    copier_.copy(staged, static_cast<const std::byte*>(from) + done, bytes);
    const Batch::Copy copy{true, staged, address_of(to) + done, bytes};
    to.bytes > kUploadPieceBytes ? submit(copy) : pending_.add(copy);
  }
}

void Queue::read(void* to, TenonSlice from) {
  const Device::Current current(device_);
  const bool is_large = from.bytes > 2 * kPieceBytes;
  for (size_t done = 0, bytes = 0; done < from.bytes; done += bytes) {
    bytes = std::min(from.bytes - done, is_large ? kPieceBytes : from.bytes);
    make_room(done == 0 ? from.bytes : bytes);
    std::byte* staged = staging_.take_for({static_cast<std::byte*>(to) + done, bytes});
    const Batch::Copy copy{false, staged, address_of(from) + done, bytes};
    is_large ? submit(copy) : pending_.add(copy);
  }
}

void Queue::submit(const Batch::Copy& copy) {
  flush();
  or_abandon([&] {
    copy.submit(stream_.get());
    if (!copy.is_upload) staging_.mark_arrival(stream_.get());
  });
}

void Queue::make_room(size_t bytes) {
  const size_t needed = staging_.needed_for(std::min(bytes, Staging::kMostBytes));
  if (needed <= staging_.capacity()) return;
  wait();
  if (staging_.capacity() == Staging::kMostBytes) return;
  // They hold its addresses.
  graphs_.clear();
  staging_.grow(needed);
}

void Queue::copy(TenonSlice to, TenonSlice from) {
  const Device::Current current(device_);
  flush();
  check(driver().memcpy_dtod_async(address_of(to), address_of(from), from.bytes, stream_.get()),
        "copy within the device");
}

void Queue::launch(const Kernel& kernel, const TenonLaunch& launch) {
  const auto& signature = kernel.signature;
  for (const TenonSlice& slice : std::span(launch.buffers, launch.buffer_count)) {
    pending_.add_pointer(address_of(slice));
  }
  if (signature.has_fault_flag) {
    pending_.add_pointer(fault_flag());
    may_have_faulted_ = true;
  }
  for (const int64_t dim : std::span(launch.scalars, launch.scalar_count)) {
    pending_.add_dim(static_cast<int32_t>(dim));
  }
  const auto groups = [&](int axis) { return static_cast<unsigned>(launch.grid[axis]); };
  pending_.add(
      Batch::Launch{.function = kernel.function,
                    .grid = {groups(0), groups(1), groups(2)},
                    .threads = signature.threads,
                    .shared_bytes = signature.dynamic_shared_bytes,
                    .may_start_early = kernel.may_start_early,
                    .pointer_count = launch.buffer_count + (signature.has_fault_flag ? 1 : 0),
                    .dim_count = launch.scalar_count});
}

int64_t Queue::time_launch(const Kernel& kernel, const TenonLaunch& launch) {
  constexpr std::string_view kAction = "time a kernel";
  const Device::Current current(device_);
  const auto start = device_.create(kAction, driver().event_destroy, driver().event_create, 0);
  const auto end = device_.create(kAction, driver().event_destroy, driver().event_create, 0);
  flush();
  check(driver().event_record(start.get(), stream_.get()), kAction);
  this->launch(kernel, launch);
  flush();
  check(driver().event_record(end.get(), stream_.get()), kAction);
  wait();
  float milliseconds = 0;
  check(driver().event_elapsed_time(&milliseconds, start.get(), end.get()), kAction);
  return std::llround(milliseconds * 1e6);
}

void* Queue::native_handle() {
  const Device::Current current(device_);
  flush();
  return stream_.get();
}

// A wait takes the event as it was last recorded, so one event serves them all.
void Queue::order(StreamHandle earlier, StreamHandle later) {
  const Device::Current current(device_);
  flush();
  check(driver().event_record(order_.get(), earlier), "record an event");
  check(driver().stream_wait_event(later, order_.get(), 0), "make a stream wait");
}

void Queue::synchronize() {
  const Device::Current current(device_);
  uint32_t fault = 0;
  if (std::exchange(may_have_faulted_, false)) {
    read(&fault, {.memory = fault_flag_.get(), .bytes = sizeof fault});
  }
  wait();
  if (fault == 0) return;
  clear_fault_flag();
  fail("an index is out of range; check the values of the inputs");
}

void Queue::flush() {
  or_abandon([&] { pending_.submit(device_, stream_.get(), graphs_); });
  pending_.clear();
}

void Queue::wait() {
  flush();
  staging_.deliver_marked(copier_);
  const Result result = driver().stream_synchronize(stream_.get());
  staging_.release(result == Result::Success);
  check(result, "finish the queued work");
}

// It waits, so that an idle queue has nothing in flight and may be destroyed.
void Queue::clear_fault_flag() {
  check(driver().memset_d32_async(fault_flag(), 0, 1, stream_.get()), "clear device memory");
  wait();
}

}  // namespace tenon::cuda
