#include "runtime/staging.h"

#include <algorithm>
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
  if (marks_in_use_ == marks_.size()) {
    marks_.push_back({device_.create("create an event", driver().event_destroy,
                                     driver().event_create, kEventDisableTiming)});
  }
  Mark& mark = marks_[marks_in_use_];
  check(driver().event_record(mark.event.get(), stream), "record an event");
  mark.downloads = downloads_.size();
  ++marks_in_use_;
}

// A failure shows again in the wait for the stream.
void Staging::deliver_marked() {
  for (const Mark& mark : std::span(marks_).first(marks_in_use_)) {
    if (driver().event_synchronize(mark.event.get()) != Result::Success) return;
    deliver_up_to(mark.downloads);
  }
}

void Staging::deliver_up_to(size_t end) {
  for (; delivered_ < end; ++delivered_) {
    const auto& [to, staged] = downloads_[delivered_];
    std::copy_n(staged, to.size(), to.data());
  }
}

void Staging::release(bool deliver) {
  if (deliver) deliver_up_to(downloads_.size());
  downloads_.clear();
  used_ = delivered_ = marks_in_use_ = 0;
}

}  // namespace tenon::cuda
