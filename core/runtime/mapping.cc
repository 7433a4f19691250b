#include "tenon/runtime/mapping.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include <cerrno>
#include <system_error>

#include "tenon/abi/error.h"

namespace tenon::runtime {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

void Mapping::Unmap::operator()(void* pages) const { munmap(pages, bytes); }

bool is_immutable(const RegularFile& file) {
  constexpr int kSeals = F_SEAL_WRITE | F_SEAL_SHRINK;
  const int seals = fcntl(file.descriptor(), F_GET_SEALS);
  if (seals >= 0 && (seals & kSeals) == kSeals) return true;
  struct statfs system{};
  return fstatfs(file.descriptor(), &system) == 0 &&
         (system.f_type == SQUASHFS_MAGIC || system.f_type == EROFS_SUPER_MAGIC_V1);
}

void Mapping::make_read_only() const {
  if (pages_) mprotect(pages_.get(), pages_.get_deleter().bytes, PROT_READ);
}

Mapping Mapping::of_file(const RegularFile& file) {
  if (file.size() == 0) return {};
  void* pages = mmap(nullptr, file.size(), PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (pages == MAP_FAILED) fail("cannot map {}: {}", file.path(), last_error());
  return {pages, file.size()};
}

Mapping Mapping::of_zeros(size_t bytes, Use use) {
  if (bytes == 0) return {};
  // Kernels stride across their buffers, and miss the TLB less on huge pages. The slack, which is
  // never touched, lets the memory start and end on one.
  const bool is_large = use == Use::Whole && bytes >= kHugePageBytes / 2;
  const size_t reserved = is_large ? bytes + 2 * kHugePageBytes : bytes;
  void* pages = mmap(nullptr, reserved, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail("cannot allocate {} bytes: {}", bytes, last_error());
  Mapping mapping(pages, reserved);
  mapping.size_ = bytes;
  if (use == Use::Partial) madvise(pages, reserved, MADV_NOHUGEPAGE);
  if (is_large) {
    madvise(pages, reserved, MADV_HUGEPAGE);
    mapping.data_ += -reinterpret_cast<uintptr_t>(pages) % kHugePageBytes;
  }
  return mapping;
}

}  // namespace tenon::runtime
