// What the runtime and the plugins' runtime halves ask of the operating system.
//
// A port is a folder beside this file, which the build chooses. Its port.h defines these functions,
// and its other headers are like those of `linux`. Text is UTF-8.
// A function that returns null, false, nothing or -1 leaves the cause to last_error().
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tenon::platform {

inline std::string last_error();

// The process

// Set-uid, set-gid or with file capabilities: whoever starts the process must not choose its code.
inline bool is_privileged();
// Empty if the variable is unset, or the process is privileged.
inline std::string environment(const char* name);
// That of the process's own user if `user` is empty. It is empty if there is none.
inline std::string home_folder(const std::string& user);

enum class UserFolder : uint8_t { Cache, Config, Data };
// Where programs keep this user's files; empty if there is no such place.
inline std::string user_folder(UserFolder kind);

// Files

struct FileStatus {
  bool is_regular = false;
  // The same for every name of one file.
  std::pair<uint64_t, uint64_t> identity;
  uint64_t size = 0;
  // Seconds and nanoseconds.
  std::pair<int64_t, int64_t> modified;
  bool is_this_users = false;
  bool others_may_write = true;
};

// Neither is inherited by a program that is started. The first never waits, even for a pipe.
inline int open_to_read(const std::string& path);
inline std::FILE* open_stream_to_read(const std::string& path);
inline void close_file(int file);
// The number of bytes, which is 0 at the end of the file. Threads may share a file.
inline int64_t read_at(int file, uint64_t offset, void* to, uint64_t most_bytes);

enum class Links : uint8_t { Follow, Keep };
inline std::optional<FileStatus> status_of(int file);
inline std::optional<FileStatus> status_of(const std::string& path, Links links = Links::Follow);
// Whether nobody can write to it. A mount that is read-only does not tell: the file may be writable
// through another, as with a container's volume.
inline bool is_immutable(int file);

// Both make what is absent. The second fails unless only this user can then open the file.
inline void make_private_folder(const std::string& path);
inline bool make_private_file(const std::string& path);
// Sets its time of modification, and follows no link.
inline void touch(const std::string& path);

// Memory

inline uint64_t physical_memory();
inline size_t page_bytes();
// Whole pages: the first are read-only, and the second writable.
inline void* map_file(int file, size_t bytes);
inline void* map_zeros(size_t bytes);
inline void unmap(void* pages, size_t bytes);
inline void prefer_huge_pages(void* pages, size_t bytes, bool are_wanted);

enum class Access : uint8_t { Read, Write, Execute };
// Each allows reading too. What was written to the pages can be executed at once.
inline bool protect(void* pages, size_t bytes, Access access);

// Shared libraries

// With local scope and all its symbols resolved. It is never unloaded. Failures give their `cause`.
inline void* open_library(const std::string& file, std::string& cause);
// The same from an ELF file's contents, on a system that loads those.
inline void* open_library_image(std::string_view image, std::string& cause);
inline void close_library_image(void* library);
inline void* find_symbol(void* library, const char* name);
// The file of the library or program that holds this address.
inline std::string library_holding(const void* address);

}  // namespace tenon::platform

// It also defines platform::kIsWindows; platform::kPathListSeparator, as in the variable PATH; and
// TENON_ELF_CALL, which gives a function the calling convention of this processor's ELF files.
#include "tenon/support/port.h"
