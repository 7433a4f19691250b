// A queue on one device.
#pragma once

#include <span>
#include <vector>

#include "tenon/runtime/backend.h"
#include "tenon/runtime/binding.h"
#include "tenon/support/mapping.h"

namespace tenon::runtime {

// Knows which host memory the device has yet to fill, so that the host waits only when it must.
class Queue {
 public:
  // It waits rather than have more than `most_reads` outstanding, and so allocates nothing.
  explicit Queue(const Device& device, size_t most_reads = 1)
      : device_(device),
        api_(device.api()),
        handle_(device.create_queue()),
        bounce_(api_.copy == nullptr ? Mapping::of_zeros(kBounceBytes) : Mapping()) {
    arriving_.reserve(std::clamp<size_t>(most_reads, 1, kMostReads));
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { drain(); }

  void lend(const TenonThreadPool& pool) {
    if (api_.lend_pool != nullptr) api_.lend_pool(handle(), &pool);
  }
  void* handle() const { return handle_.get(); }
  void launch(const Backend& backend, void* state, TenonLaunch& step, int64_t* nanoseconds) {
    is_busy_ = true;
    if (backend.is_foreign() && backend.replayable_launcher() && api_.hold_launch != nullptr) {
      return submit(api_.hold_launch, backend.replayable_launcher(), state, &step);
    }
    if (backend.is_foreign() && api_.native_queue) submit(api_.native_queue, &step.native_queue);
    backend.launch(state, step, nanoseconds);
  }

  void write(TenonSlice to, const void* from) { submit(api_.write, to, from); }
  void read(void* to, TenonSlice from) {
    if (arriving_.size() == arriving_.capacity()) finish();
    arriving_.emplace_back(static_cast<std::byte*>(to), from.bytes);
    submit(api_.read, to, from);
  }
  void copy(TenonSlice to, TenonSlice from) {
    if (api_.copy != nullptr) return submit(api_.copy, to, from);
    for (uint64_t done = 0; done < from.bytes; done += kBounceBytes) {
      const uint64_t bytes = std::min(kBounceBytes, from.bytes - done);
      read(bounce_.data(), {from.memory, from.offset + done, bytes});
      finish();
      write({to.memory, to.offset + done, bytes}, bounce_.data());
    }
  }

  void follow(void* stream) {
    if (api_.follow != nullptr) return submit(api_.follow, stream);
    if (stream != nullptr) fail("{} has no streams; give a null one", device_.name());
  }
  void lead(void* stream) {
    if (!arriving_.empty()) return finish();
    if (api_.lead != nullptr) submit(api_.lead, stream);
  }

  bool is_filling(std::span<const std::byte> memory) const {
    return std::ranges::any_of(arriving_, [&](auto target) { return overlap(target, memory); });
  }

  void finish() {
    if (become_idle()) abi::perform(api_.synchronize, handle());
  }
  // The same after another failure, which is the one to report.
  void drain() noexcept {
    TenonResult ignored{};
    if (become_idle() && device_.is_usable()) api_.synchronize(handle(), &ignored);
    abi::release(ignored);
  }

 private:
  // Keeps is_filling quick, however many outputs a model has.
  static constexpr size_t kMostReads = 256;
  static constexpr uint64_t kBounceBytes = 1 << 20;

  template <typename... Parameters>
  void submit(TenonStatus (*function)(void*, Parameters...), auto... arguments) {
    is_busy_ = true;
    abi::perform(function, handle(), arguments...);
  }

  bool become_idle() {
    arriving_.clear();
    return std::exchange(is_busy_, false);
  }

  const Device& device_;
  const TenonDeviceApi& api_;
  Handle handle_;
  // Through which a device without `copy` copies.
  Mapping bounce_;
  bool is_busy_ = false;
  std::vector<std::span<std::byte>> arriving_;
};

}  // namespace tenon::runtime
