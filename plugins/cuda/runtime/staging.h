// The pinned memory through which copies between pageable memory and the device pass.
#pragma once

#include <span>
#include <vector>

#include "runtime/device.h"

namespace tenon::cuda {

// It grows to what one run needs, up to a bound.
class Staging {
 public:
  // Of one copy, and of all those between two waits.
  static constexpr size_t kMostBytes = size_t{64} << 20;

  // The device must be current.
  explicit Staging(const Device& device) : device_(device) { grow(0); }

  // How large it would have to be to take so many more bytes.
  size_t needed_for(size_t bytes) const { return used_ + bytes; }
  size_t capacity() const { return capacity_; }
  // Moves the memory, none of which may be taken. The device must be current.
  void grow(size_t needed);

  std::byte* take(size_t bytes);
  // The same, for bytes that `release` is to copy to `to`.
  std::byte* take_for(std::span<std::byte> to);
  // Says that the stream now holds the copies into all that was taken so far.
  void mark_arrival(StreamHandle stream);
  // Delivers what was marked, as each part of it arrives.
  void deliver_marked();
  // Frees all that was taken, once the device is done with it.
  void release(bool deliver);

 private:
  struct Download {
    std::span<std::byte> to;
    const std::byte* staged = nullptr;
  };
  struct Mark {
    Owned<EventHandle> event;
    // How many have arrived by then.
    size_t downloads = 0;
  };

  void deliver_up_to(size_t end);

  const Device& device_;
  Owned<void*> pinned_;
  size_t capacity_ = 0;
  size_t used_ = 0;
  std::vector<Download> downloads_;
  size_t delivered_ = 0;
  // Their events are kept for later runs.
  std::vector<Mark> marks_;
  size_t marks_in_use_ = 0;
};

}  // namespace tenon::cuda
