#include "runtime/staging.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

namespace tenon::cuda {

void Staging::grow(size_t needed) {
  constexpr size_t kLeastBytes = size_t{64} << 10;
  const size_t capacity = std::clamp(std::bit_ceil(needed), kLeastBytes, kMostBytes);
  pinned_ = device_.create("pin host memory", driver().mem_free_host, driver().mem_host_alloc,
                           capacity, 0);
  capacity_ = capacity;
}

std::byte* Staging::take(size_t bytes) {
  constexpr size_t kAlignment = 256;
  const size_t end = used_ + ((bytes + kAlignment - 1) / kAlignment * kAlignment);
  return static_cast<std::byte*>(pinned_.get()) + std::exchange(used_, end);
}

std::byte* Staging::take_for(std::span<std::byte> to) {
  std::byte* staged = take(to.size());
  downloads_.push_back({to, staged});
  return staged;
}

void Staging::mark_arrival(StreamHandle stream) {
  if (events_in_use_ == events_.size()) {
    events_.push_back(device_.create("create an event", driver().event_destroy,
                                     driver().event_create, kEventDisableTiming));
  }
  EventHandle event = events_[events_in_use_++].get();
  check(driver().event_record(event, stream), "record an event");
  downloads_.back().arrival = event;
}

bool Staging::await(const Download& download) const noexcept {
  if (driver().ctx_push_current(device_.context()) != Result::Success) return false;
  const Result result = driver().event_synchronize(download.arrival);
  ContextHandle popped = nullptr;
  driver().ctx_pop_current(&popped);
  return result == Result::Success;
}

// Only pieces that follow each other in the host's memory go together: others might overlap. The
// caller alone waits for the first, so that no other thread spins while kernels run. A failure
// shows again in the wait for the stream.
void Staging::deliver_marked(const sdk::HostCopier& copier) {
  const auto continues = [&](size_t i) {
    const std::span<std::byte> before = downloads_[i - 1].to;
    return downloads_[i].arrival != nullptr &&
           downloads_[i].to.data() == before.data() + before.size();
  };
  for (size_t first = 0; first < downloads_.size(); first = std::max(first + 1, delivered_)) {
    if (downloads_[first].arrival == nullptr) continue;
    if (!await(downloads_[first])) return;
    deliver_up_to(first);
    size_t end = first + 1;
    while (end < downloads_.size() && continues(end)) ++end;
    std::atomic<bool> has_failed = false;
    copier.for_each_piece(end - first, [&](size_t piece) {
      const Download& download = downloads_[first + piece];
      await(download) ? download.deliver() : has_failed.store(true);
    });
    if (has_failed) return;
    delivered_ = end;
  }
}

void Staging::deliver_up_to(size_t end) {
  for (; delivered_ < end; ++delivered_) downloads_[delivered_].deliver();
}

void Staging::release(bool deliver) {
  if (deliver) deliver_up_to(downloads_.size());
  downloads_.clear();
  used_ = delivered_ = events_in_use_ = 0;
}

}  // namespace tenon::cuda
