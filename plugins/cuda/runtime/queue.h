// A session's stream.
#pragma once

#include "runtime/batch.h"
#include "runtime/module.h"
#include "runtime/staging.h"

namespace tenon::cuda {

// Small copies and launches are held back until a wait, and then go to the driver together. A
// large copy goes at once, in pieces, so that the host stages one while the next crosses the bus.
class Queue {
 public:
  // The device must be current.
  explicit Queue(const Device& device);

  void borrow(const TenonThreadPool& pool) { copier_ = sdk::HostCopier(pool); }
  void write(TenonSlice to, const void* from);
  void read(void* to, TenonSlice from);
  void copy(TenonSlice to, TenonSlice from);
  void launch(const Kernel& kernel, const TenonLaunch& launch);
  void hold(TenonLauncher launcher, void* state, const TenonLaunch& launch) {
    pending_.add_call(launcher, state, launch);
  }
  // Launches between two events, waits, and returns the nanoseconds between them.
  int64_t time_launch(const Kernel& kernel, const TenonLaunch& launch);
  // These three submit what is held back. A stream is a CUstream of the device's primary context.
  void* native_handle();
  void follow(void* stream) { order(static_cast<StreamHandle>(stream), stream_.get()); }
  void lead(void* stream) { order(stream_.get(), static_cast<StreamHandle>(stream)); }
  // Waits for all the work, and fails if an index was out of range.
  void synchronize();

 private:
  // What `later` gets from now on waits for what `earlier` holds.
  void order(StreamHandle earlier, StreamHandle later);
  // For these the device must be current. If one fails, no read is left pending.
  void or_abandon(const auto& submission);
  void flush();
  void wait();
  void make_room(size_t bytes);
  void submit(const Batch::Copy& copy);
  void clear_fault_flag();

  DevicePointer fault_flag() const { return address_of({.memory = fault_flag_.get()}); }

  const Device& device_;
  Owned<StreamHandle> stream_;
  Owned<EventHandle> order_;
  Staging staging_;
  sdk::HostCopier copier_;
  Owned<void*> fault_flag_;
  bool may_have_faulted_ = false;
  Batch pending_;
  Batch::Graphs graphs_;
};

}  // namespace tenon::cuda
