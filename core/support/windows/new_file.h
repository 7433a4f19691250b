// The AtomicFile of atomic_file.h, on Windows. Include that, not this.
#pragma once

#include <string>
#include <string_view>

#include "tenon/abi/error.h"
#include "tenon/support/platform.h"

namespace tenon {

// Writes beside `path`, and takes its place on commit(). Until then a file there is untouched. A
// process that is killed may leave a file named PATH.tenon-*.tmp.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path) : path_(std::move(path)) {
    for (int attempt = 0; file_ == INVALID_HANDLE_VALUE; ++attempt) {
      temporary_ =
          platform::wide(fmt::format("{}.tenon-{}-{}.tmp", path_, GetCurrentProcessId(), attempt));
      file_ = CreateFileW(temporary_.c_str(), GENERIC_WRITE, FILE_SHARE_DELETE, nullptr, CREATE_NEW,
                          FILE_ATTRIBUTE_NORMAL, nullptr);
      check(file_ != INVALID_HANDLE_VALUE || GetLastError() == ERROR_FILE_EXISTS);
    }
  }
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() {
    CloseHandle(file_);
    if (!temporary_.empty()) DeleteFileW(temporary_.c_str());
  }

  void write(const void* data, size_t size) const {
    for (std::string_view rest(static_cast<const char*>(data), size); !rest.empty();) {
      const auto part = static_cast<DWORD>(std::min<size_t>(rest.size(), 1 << 30));
      DWORD written = 0;
      check(WriteFile(file_, rest.data(), part, &written, nullptr) != 0);
      rest.remove_prefix(written);
    }
  }

  void commit() {
    check(FlushFileBuffers(file_) != 0);
    check(MoveFileExW(temporary_.c_str(), platform::wide(path_).c_str(),
                      MOVEFILE_REPLACE_EXISTING) != 0);
    temporary_.clear();
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) fail("cannot write '{}': {}", path_, platform::last_error());
  }

  std::string path_;
  std::wstring temporary_;
  HANDLE file_ = INVALID_HANDLE_VALUE;
};

}  // namespace tenon
