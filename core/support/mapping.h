// Memory that comes straight from the kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "tenon/support/platform.h"
#include "tenon/support/regular_file.h"

namespace tenon {

// Starts on a page. An empty one has no address.
class Mapping {
 public:
  Mapping() = default;

  // Read-only.
  static Mapping of_file(const RegularFile& file) {
    if (file.size() == 0) return {};
    void* pages = platform::map_file(file.descriptor(), file.size());
    if (pages == nullptr) fail("cannot map {}: {}", file.path(), platform::last_error());
    return {pages, file.size()};
  }

  // Memory that is only partly used takes small pages, so that the rest costs nothing.
  enum class Use : uint8_t { Whole, Partial };
  static Mapping of_zeros(size_t bytes, Use use = Use::Whole) {
    if (bytes == 0) return {};
    // Kernels stride across their buffers, and miss the TLB less on huge pages. The slack, which is
    // never touched, lets the memory start and end on one.
    const bool is_large = use == Use::Whole && bytes >= kHugePageBytes / 2;
    const size_t reserved = is_large ? bytes + (2 * kHugePageBytes) : bytes;
    void* pages = platform::map_zeros(reserved);
    if (pages == nullptr) fail("cannot allocate {} bytes: {}", bytes, platform::last_error());
    Mapping mapping(pages, reserved);
    mapping.size_ = bytes;
    if (is_large || use == Use::Partial) platform::prefer_huge_pages(pages, reserved, is_large);
    if (is_large) mapping.data_ += -reinterpret_cast<uintptr_t>(pages) % kHugePageBytes;
    return mapping;
  }

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  void make_read_only() const {
    if (pages_) platform::protect(pages_.get(), pages_.get_deleter().bytes, platform::Access::Read);
  }

 private:
  static constexpr size_t kHugePageBytes = size_t{2} << 20;

  struct Unmap {
    size_t bytes;
    void operator()(void* pages) const { platform::unmap(pages, bytes); }
  };

  Mapping(void* pages, size_t bytes)
      : pages_(pages, Unmap{bytes}), data_(static_cast<std::byte*>(pages)), size_(bytes) {}

  std::unique_ptr<void, Unmap> pages_{nullptr, Unmap{0}};
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace tenon
