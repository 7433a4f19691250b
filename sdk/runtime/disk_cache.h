// Keeps what a device's compiler made, for a plugin's runtime half. It needs only xxHash.
#pragma once

#include <xxhash.h>

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/support/atomic_file.h"
#include "tenon/support/platform.h"
#include "tenon/support/regular_file.h"

namespace tenon::sdk {

// For a target whose JSON has no "cache-megabytes".
inline constexpr uint64_t kDefaultCacheMegabytes = 4096;

// One file, which holds a checksum and then the contents. Drivers trust the binaries that they are
// given, and some entries are executed, so one that is damaged or that another user can have
// written counts as absent. Processes may share a folder.
class CacheEntry {
 public:
  // `key` is everything that the contents depend on. `megabytes` bounds all of the plugin's
  // entries. If that is 0, or there is no `cache_folder`, nothing is kept.
  CacheEntry(const std::string& cache_folder, std::string_view plugin,
             std::initializer_list<std::string_view> key,
             uint64_t megabytes = kDefaultCacheMegabytes)
      : most_bytes_(megabytes << 20) {
    if (cache_folder.empty() || megabytes == 0) return;
    std::string parts;
    for (const std::string_view part : key) parts += digest(part);
    path_ = std::filesystem::path(cache_folder) / plugin / digest(parts);
  }

  // An entry that is read is the last to be evicted.
  std::optional<std::string> read() const {
    std::optional<std::string> contents = contents_of(path_);
    if (contents) platform::touch(path_.string());
    return contents;
  }

  // A cache that cannot be written only costs time, so this returns false rather than fail.
  bool write(std::string_view contents) const {
    if (path_.empty() || kDigestSize + contents.size() > most_bytes_) return false;
    std::error_code ignored;
    std::filesystem::create_directories(path_.parent_path().parent_path(), ignored);
    platform::make_private_folder(path_.parent_path().string());
    try {
      write_privately(checksum(path_, contents).append(contents));
    } catch (const Error&) {
      return false;
    }
    evict();
    return true;
  }

 private:
  using Path = std::filesystem::path;
  static constexpr size_t kDigestSize = 32;

  static std::string digest(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
  }

  // It covers the key too, so that an entry under another's name is refused.
  static std::string checksum(const Path& path, std::string_view contents) {
    return digest(path.filename().string() + digest(contents));
  }

  // Of a plain file of this user's, with a name like an entry's.
  static std::optional<platform::FileStatus> status_of(const Path& path) {
    const std::string name = path.filename().string();
    if (name.size() != kDigestSize ||
        name.find_first_not_of("0123456789abcdef") != std::string::npos) {
      return std::nullopt;
    }
    const auto status = platform::status_of(path.string(), platform::Links::Keep);
    return status && status->is_regular && status->is_this_users ? status : std::nullopt;
  }

  // Empty unless only this user can write the file. The open file is the one that is checked, since
  // whoever can write the folder can give the name to another.
  static std::string read_if_private(const Path& path) {
    const std::optional<platform::FileStatus> named = status_of(path);
    if (!named) return "";
    try {
      const RegularFile file(path.string());
      const platform::FileStatus opened = file.status();
      if (opened.identity != named->identity || !opened.is_this_users || opened.others_may_write) {
        return "";
      }
      std::string bytes(file.size(), '\0');
      file.read(0, bytes.data(), bytes.size());
      return bytes;
    } catch (const Error&) {
      return "";
    }
  }

  static std::optional<std::string> contents_of(const Path& path) {
    const std::string file = read_if_private(path);
    if (file.size() < kDigestSize) return std::nullopt;
    const std::string_view contents = std::string_view(file).substr(kDigestSize);
    return file.starts_with(checksum(path, contents)) ? std::optional<std::string>(contents)
                                                      : std::nullopt;
  }

  // Kernels hold some of a model's constants. A file that is replaced keeps its permissions.
  void write_privately(std::string_view file) const {
    if (!platform::make_private_file(path_.string())) fail("the name is taken");
    write_file(path_.string(), file);
  }

  // Keeps the entries that were used last. Only a right checksum shows that a file is an entry, so
  // no other file is deleted.
  void evict() const {
    struct File {
      std::pair<int64_t, int64_t> last_use;
      uint64_t bytes = 0;
      Path path;
    };
    std::vector<File> files;
    std::error_code error;
    for (std::filesystem::directory_iterator each(path_.parent_path(), error), end;
         !error && each != end; each.increment(error)) {
      const auto status = status_of(each->path());
      if (!status) continue;
      files.push_back({status->modified, status->size, each->path()});
    }
    std::ranges::sort(files, std::greater(), [&](const File& file) {
      return std::pair(file.path == path_, file.last_use);
    });
    uint64_t kept_bytes = 0;
    for (const File& file : files) {
      if (kept_bytes + file.bytes <= most_bytes_) {
        kept_bytes += file.bytes;
      } else if (contents_of(file.path)) {
        std::filesystem::remove(file.path, error);
      }
    }
  }

  uint64_t most_bytes_;
  Path path_;
};

// Where a target's JSON says to keep entries, and how many.
struct CacheSettings {
  std::string folder;
  uint64_t megabytes = 0;

  template <typename Json>
  static CacheSettings of(const Json& target) {
    return {target.value("cache-dir", ""), target.value("cache-megabytes", kDefaultCacheMegabytes)};
  }

  CacheEntry entry(std::string_view plugin, std::initializer_list<std::string_view> key) const {
    return {folder, plugin, key, megabytes};
  }
};

}  // namespace tenon::sdk
