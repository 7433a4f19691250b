// The AtomicFile of atomic_file.h, on Linux. Include that, not this.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "tenon/abi/error.h"

namespace tenon {

// Writes beside `path`, and takes its place on commit(). Until then a file there is untouched. A
// replaced file keeps its permissions, and a link to it stays a link. What cannot be replaced, such
// as a pipe or /dev/null, is written in place. So is a file without a name, given as
// /proc/self/fd/N, which commit() seals if it allows that.
//
// The new file has no name until commit(), so a process that is killed leaves nothing. On a file
// system that cannot do that, such as NFS, it may leave a file named .tenon-*.tmp.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path) : path_(std::move(path)), destination_(path_) {
    struct stat existing{};
    const bool exists = ::stat(path_.c_str(), &existing) == 0;
    if (exists && (!S_ISREG(existing.st_mode) || is_nameless())) {
      descriptor_ = ::open(path_.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
      check(descriptor_ >= 0);
      is_in_place_ = true;
      return;
    }
    if (exists) {
      std::array<char, PATH_MAX> resolved{};
      check(::realpath(path_.c_str(), resolved.data()) != nullptr);
      destination_ = resolved.data();
      permissions_ = existing.st_mode & ACCESSPERMS;
    }
    // Unlike mkstemp, both ways leave a new file's permissions to the umask.
    const mode_t mode = permissions_.value_or(DEFFILEMODE);
    if (::access(kDescriptors, X_OK) == 0) {
      descriptor_ = ::open((folder() + '.').c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    }
    if (descriptor_ >= 0) return;
    name_temporary([&](const char* name) {
      return descriptor_ = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    });
  }
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }

  void write(const void* data, size_t size) const {
    std::string_view rest(static_cast<const char*>(data), size);
    while (!rest.empty()) {
      const ssize_t written = ::write(descriptor_, rest.data(), rest.size());
      if (written < 0 && errno == EINTR) continue;
      check(written >= 0);
      rest.remove_prefix(written);
    }
  }

  void commit() {
    if (is_in_place_) {
      ::fcntl(descriptor_, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW);
      return;
    }
    if (permissions_) check(::fchmod(descriptor_, *permissions_) == 0);
    check(::fsync(descriptor_) == 0);
    if (temporary_.empty()) {
      // A link cannot replace a file.
      const std::string unnamed = kDescriptors + std::to_string(descriptor_);
      name_temporary([&](const char* name) {
        return ::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
      });
    }
    check(::rename(temporary_.c_str(), destination_.c_str()) == 0);
    temporary_.clear();
  }

 private:
  static constexpr const char* kDescriptors = "/proc/self/fd/";

  // Counting the links would not do: a file that another writer has just replaced has none.
  bool is_nameless() const {
    std::array<char, PATH_MAX> resolved{};
    return ::realpath(path_.c_str(), resolved.data()) == nullptr && errno == ENOENT;
  }

  // Empty, or ending in a slash.
  std::string folder() const { return destination_.substr(0, destination_.rfind('/') + 1); }

  // Tries names until one is free. `create` fails as a system call does.
  template <typename Create>
  void name_temporary(const Create& create) {
    for (int attempt = 0; temporary_.empty(); ++attempt) {
      std::string name = fmt::format("{}.tenon-{}-{}.tmp", folder(), ::getpid(), attempt);
      if (create(name.c_str()) >= 0) {
        temporary_ = std::move(name);
      } else {
        check(errno == EEXIST);
      }
    }
  }

  void check(bool succeeded) const {
    if (!succeeded) fail("cannot write '{}': {}", path_, std::generic_category().message(errno));
  }

  std::string path_;
  std::string destination_;
  std::string temporary_;
  std::optional<mode_t> permissions_;
  int descriptor_ = -1;
  bool is_in_place_ = false;
};

}  // namespace tenon
