#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "rejection.h"

namespace tenon::emulator {
namespace {

// A multiple of every page size.
constexpr size_t kGuardSize = 64 << 10;
// Above every address of a process.
constexpr uint64_t kFirstDeviceAddress = uint64_t{0xde} << 48;
// What CUDA and HIP promise of an allocation.
constexpr size_t kAddressAlignment = 256;

}  // namespace

Block::Block(size_t size, size_t alignment)
    : size_(size), mapped_size_(round_up(size, kGuardSize) + 2 * kGuardSize) {
  void* mapping = mmap(nullptr, mapped_size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, Status::OutOfMemory, "the host cannot map {} bytes", size);
  mapping_ = static_cast<std::byte*>(mapping);
  mprotect(mapping_ + kGuardSize, mapped_size_ - 2 * kGuardSize, PROT_READ | PROT_WRITE);
  data_ = mapping_ + mapped_size_ - kGuardSize - round_up(size, alignment);
  std::memset(data_, kPoison, round_up(size, alignment));
}

Block::~Block() { munmap(mapping_, mapped_size_); }

size_t DeviceMemory::capacity() { return std::stoull(setting("MEMORY", "8589934592")); }

bool DeviceMemory::is_device_address(uint64_t address) { return address >= kFirstDeviceAddress; }

uint64_t DeviceMemory::allocate(size_t size, int device) {
  require(size <= capacity() - used_, Status::OutOfMemory, "no room for {} bytes", size);
  const uint64_t address = kFirstDeviceAddress + next_offset_;
  blocks_[address] = std::make_unique<Block>(size);
  devices_[address] = device;
  next_offset_ += round_up(size, kAddressAlignment) + kGuardSize;
  used_ += size;
  return address;
}

void DeviceMemory::free(uint64_t address) {
  resolve(address, 0);
  require(blocks_.contains(address), Status::InvalidValue, "{:#x} is inside an allocation",
          address);
  used_ -= blocks_[address]->size();
  blocks_[address].reset();
}

std::byte* DeviceMemory::resolve(uint64_t address, size_t size) const {
  const auto after = blocks_.upper_bound(address);
  require(after != blocks_.begin(), Status::InvalidValue, "{:#x} is not a device address", address);
  const auto& [start, block] = *std::prev(after);
  require(block != nullptr, Status::InvalidValue, "{:#x} is used after it was freed", address);
  const uint64_t offset = address - start;
  require(offset <= block->size() && size <= block->size() - offset, Status::InvalidValue,
          "{} bytes at offset {} are out of bounds of an allocation of {}", size, offset,
          block->size());
  return block->data() + offset;
}

int DeviceMemory::device_of(uint64_t address) const {
  resolve(address, 1);
  return std::prev(devices_.upper_bound(address))->second;
}

size_t DeviceMemory::live_count() const {
  return std::ranges::count_if(blocks_, [](const auto& each) { return each.second != nullptr; });
}

}  // namespace tenon::emulator
