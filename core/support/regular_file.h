// Reads parts of a file. Unlike a mapping, what was read stays as it is when the file is written.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string>
#include <system_error>
#include <tuple>

#include "tenon/abi/error.h"

namespace tenon {

class RegularFile {
 public:
  // Differs once the file is written or replaced.
  using Version = std::tuple<ino_t, off_t, time_t, int64_t>;

  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  explicit RegularFile(const std::string& path)
      : path_(path), descriptor_{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)} {
    check(descriptor() >= 0);
    const struct stat opened = status();
    if (!S_ISREG(opened.st_mode)) fail("cannot read {}: it is not a file", path_);
    size_ = opened.st_size;
  }

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_.number; }
  // When it was opened.
  uint64_t size() const { return size_; }
  Version version() const {
    const struct stat now = status();
    return {now.st_ino, now.st_size, now.st_mtim.tv_sec, now.st_mtim.tv_nsec};
  }

  // The range must be within size().
  void read(uint64_t offset, void* to, uint64_t bytes) const {
    for (uint64_t done = 0; done < bytes;) {
      const ssize_t count = ::pread(descriptor(), static_cast<char*>(to) + done, bytes - done,
                                    static_cast<off_t>(offset + done));
      if (count < 0 && errno == EINTR) continue;
      check(count >= 0);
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
      if (number >= 0) ::close(number);
    }
    int number;
  };

  struct stat status() const {
    struct stat result{};
    check(::fstat(descriptor(), &result) == 0);
    return result;
  }
  void check(bool succeeded) const {
    if (!succeeded) fail("cannot read {}: {}", path_, std::generic_category().message(errno));
  }
  [[noreturn]] void refuse_change() const {
    fail("{} changed while it was being read; try again once it is complete", path_);
  }

  std::string path_;
  Descriptor descriptor_;
  uint64_t size_ = 0;
};

}  // namespace tenon
