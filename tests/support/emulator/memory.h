// Memory that shows its misuse.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

namespace tenon::emulator {

// Every bit set: a NaN in each float type.
constexpr int kPoison = 0xff;

inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// Starts as NaNs. Inaccessible pages lie before it, and less than `alignment` bytes after it.
class Block {
 public:
  explicit Block(size_t size, size_t alignment = 16);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  size_t size_;
  size_t mapped_size_;
  std::byte* mapping_;
  std::byte* data_;
};

// The host cannot read through these addresses, and none is given out twice.
class DeviceMemory {
 public:
  // Over all allocations: $EMULATOR_MEMORY, or 8 GiB.
  static size_t capacity();
  static bool is_device_address(uint64_t address);

  uint64_t allocate(size_t size, int device);
  void free(uint64_t address);
  // Where the bytes really are. Rejects a range that no live allocation holds.
  std::byte* resolve(uint64_t address, size_t size) const;
  int device_of(uint64_t address) const;

  size_t live_count() const;

 private:
  // Null once freed.
  std::map<uint64_t, std::unique_ptr<Block>> blocks_;
  std::map<uint64_t, int> devices_;
  uint64_t next_offset_ = 0;
  size_t used_ = 0;
};

}  // namespace tenon::emulator
