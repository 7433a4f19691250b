// A place for an artifact that is compiled only to be loaded at once, or for other private data.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tenon/abi/error.h"
#include "tenon/support/platform.h"

namespace tenon {

// A file in memory, without a name: no other user can open it, and nothing is left however the
// process ends. A forked child shares it. It is written once: by an AtomicFile, or in parts.
class MemoryFile {
 public:
  MemoryFile() : MemoryFile("tenon") {}
  // An importer tells a model's format by the `label`.
  explicit MemoryFile(const char* label)
      : descriptor_(::memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
    check(descriptor_ >= 0);
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { ::close(descriptor_); }

  std::string path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }
  // For the user's other processes, while this one has it open.
  std::string shared_path() const {
    return fmt::format("{}/fd/{}", std::filesystem::canonical("/proc/self").string(), descriptor_);
  }

  void write_at(uint64_t offset, std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(
          ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
      check(count > 0);
      bytes.remove_prefix(count);
      offset += count;
    }
  }
  void seal() const {
    ::fcntl(descriptor_, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW);
  }
  // Whether it is sealed, or an AtomicFile has been committed to it.
  bool is_written() const { return (::fcntl(descriptor_, F_GET_SEALS) & F_SEAL_WRITE) != 0; }

 private:
  static void check(bool succeeded) {
    if (!succeeded) fail("cannot make a file in memory: {}", platform::last_error());
  }

  int descriptor_;
};

}  // namespace tenon
