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

void Staging::release(bool deliver) {
  if (deliver) {
    for (const auto& [to, staged] : downloads_) std::copy_n(staged, to.size(), to.data());
  }
  downloads_.clear();
  used_ = 0;
}

}  // namespace tenon::cuda
