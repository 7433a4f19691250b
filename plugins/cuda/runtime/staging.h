// The pinned memory through which copies between pageable memory and the device pass.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/device.h"
#include "tenon/sdk/host_copier.h"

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
  // Says that the stream now holds the copy into what was taken last, and so all earlier ones.
  void mark_arrival(StreamHandle stream);
  // Delivers what was marked, as each part of it arrives.
  void deliver_marked(const sdk::HostCopier& copier);
  // Frees all that was taken, once the device is done with it.
  void release(bool deliver);

 private:
  struct Download {
    std::span<std::byte> to;
    const std::byte* staged = nullptr;
    // Null unless it is marked.
    EventHandle arrival = nullptr;

    void deliver() const { std::copy_n(staged, to.size(), to.data()); }
  };

  // Waits for a marked one, on any thread, and says whether it has arrived.
  bool await(const Download& download) const noexcept;
  void deliver_up_to(size_t end);

  const Device& device_;
  Owned<void*> pinned_;
  size_t capacity_ = 0;
  size_t used_ = 0;
  std::vector<Download> downloads_;
  size_t delivered_ = 0;
  // They are kept for later runs.
  std::vector<Owned<EventHandle>> events_;
  size_t events_in_use_ = 0;
};

}  // namespace tenon::cuda
