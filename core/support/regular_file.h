// Reads parts of a file. Unlike a mapping, what was read stays as it is when the file is written.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "tenon/abi/error.h"
#include "tenon/support/platform.h"

namespace tenon {

class RegularFile {
 public:
  // Differs once the file is written or replaced.
  using Version = std::tuple<uint64_t, uint64_t, std::pair<int64_t, int64_t>>;

  explicit RegularFile(const std::string& path)
      : path_(path), descriptor_{platform::open_to_read(path)} {
    if (descriptor() < 0) refuse();
    const platform::FileStatus opened = status();
    if (!opened.is_regular) fail("cannot read {}: it is not a file", path_);
    size_ = opened.size;
  }

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_.number; }
  // When it was opened.
  uint64_t size() const { return size_; }
  platform::FileStatus status() const {
    const std::optional<platform::FileStatus> found = platform::status_of(descriptor());
    if (!found) refuse();
    return *found;
  }
  Version version() const {
    const platform::FileStatus now = status();
    return {now.identity.second, now.size, now.modified};
  }

  // The range must be within size().
  void read(uint64_t offset, void* to, uint64_t bytes) const {
    for (uint64_t done = 0; done < bytes;) {
      const int64_t count = platform::read_at(descriptor(), offset + done,
                                              static_cast<char*>(to) + done, bytes - done);
      if (count < 0) refuse();
      if (count == 0) refuse_change();
      done += count;
    }
  }
  void require_version(const Version& earlier) const {
    if (version() != earlier) refuse_change();
  }

 private:
  struct Descriptor {
    explicit Descriptor(int opened) : number(opened) {}
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() {
      if (number >= 0) platform::close_file(number);
    }
    int number;
  };

  [[noreturn]] void refuse() const { fail("cannot read {}: {}", path_, platform::last_error()); }
  [[noreturn]] void refuse_change() const {
    fail("{} changed while it was being read; try again once it is complete", path_);
  }

  std::string path_;
  Descriptor descriptor_;
  uint64_t size_ = 0;
};

}  // namespace tenon
