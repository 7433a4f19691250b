// A session's queue on one device.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "tenon/runtime/backend.h"
#include "tenon/runtime/binding.h"

namespace tenon::runtime {

// Knows which host memory the device has yet to fill, so that the host waits only when it must.
class Queue {
 public:
  // It waits rather than have more than `most_reads` outstanding, and so allocates nothing.
  Queue(const Backend& backend, size_t most_reads)
      : backend_(backend), handle_(backend.create_queue()) {
    arriving_.reserve(std::min(most_reads, kMostReads));
  }

  void* handle() const { return handle_.get(); }

  void launch(void* state, const TenonLaunch& launch, int64_t* nanoseconds) {
    is_busy_ = true;
    backend_.launch(state, launch, nanoseconds);
  }
  void copy(TenonSlice to, TenonSlice from) {
    is_busy_ = true;
    backend_.copy(handle(), to, from);
  }
  void write(TenonSlice to, std::span<const std::byte> from) {
    is_busy_ = true;
    backend_.write(handle(), to, from.data());
  }
  void read(std::span<std::byte> to, TenonSlice from) {
    if (arriving_.size() == arriving_.capacity()) finish();
    is_busy_ = true;
    arriving_.push_back(to);
    backend_.read(handle(), to.data(), from);
  }

  bool is_filling(std::span<const std::byte> memory) const {
    return std::ranges::any_of(arriving_, [&](auto target) { return overlap(target, memory); });
  }

  void finish() {
    if (become_idle()) backend_.synchronize(handle());
  }
  // The same after another failure, which is the one to report.
  void drain() noexcept {
    if (become_idle()) backend_.drain(handle());
  }

 private:
  // Keeps is_filling quick, however many outputs a model has.
  static constexpr size_t kMostReads = 256;

  bool become_idle() {
    arriving_.clear();
    return std::exchange(is_busy_, false);
  }

  const Backend& backend_;
  Handle handle_;
  bool is_busy_ = false;
  std::vector<std::span<std::byte>> arriving_;
};

}  // namespace tenon::runtime
