// Memory that comes straight from the kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "tenon/support/regular_file.h"

namespace tenon::runtime {

// Whether nobody can write to it. A mount that is read-only does not tell: the file may be writable
// through another, as with a container's volume.
bool is_immutable(const RegularFile& file);

// Starts on a page. An empty one has no address.
class Mapping {
 public:
  Mapping() = default;
  // Read-only.
  static Mapping of_file(const RegularFile& file);
  // Memory that is only partly used takes small pages, so that the rest costs nothing.
  enum class Use : uint8_t { Whole, Partial };
  static Mapping of_zeros(size_t bytes, Use use = Use::Whole);

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  void make_read_only() const;

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* pages) const;
  };

  Mapping(void* pages, size_t bytes)
      : pages_(pages, Unmap{bytes}), data_(static_cast<std::byte*>(pages)), size_(bytes) {}

  std::unique_ptr<void, Unmap> pages_{nullptr, Unmap{0}};
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace tenon::runtime
