// platform.h on Linux. Include that, not this.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pwd.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <vector>

#define TENON_ELF_CALL

namespace tenon::platform {

inline constexpr bool kIsWindows = false;
inline constexpr char kPathListSeparator = ':';

inline std::string last_error() { return std::generic_category().message(errno); }

inline bool is_privileged() { return getauxval(AT_SECURE) != 0; }

inline std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value == nullptr ? "" : value;
}

inline std::string home_folder(const std::string& user) {
  if (std::string home = environment("HOME"); user.empty() && home.starts_with('/')) return home;
  constexpr size_t kEntryBytes = 16384;
  std::vector<char> strings(kEntryBytes);
  passwd entry{};
  passwd* found = nullptr;
  if (user.empty()) {
    getpwuid_r(geteuid(), &entry, strings.data(), strings.size(), &found);
  } else {
    getpwnam_r(user.c_str(), &entry, strings.data(), strings.size(), &found);
  }
  return found == nullptr ? "" : found->pw_dir;
}

// By the XDG base directory specification, which has relative values ignored.
inline std::string user_folder(UserFolder kind) {
  const auto find = [](const char* variable, const char* under_home) {
    if (std::string folder = environment(variable); folder.starts_with('/')) return folder;
    const std::string home = environment("HOME");
    return home.starts_with('/') ? home + (home.ends_with('/') ? "" : "/") + under_home : "";
  };
  if (kind == UserFolder::Cache) return find("XDG_CACHE_HOME", ".cache");
  if (kind == UserFolder::Config) return find("XDG_CONFIG_HOME", ".config");
  return find("XDG_DATA_HOME", ".local/share");
}

inline int open_to_read(const std::string& path) {
  return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

inline std::FILE* open_stream_to_read(const std::string& path) {
  return std::fopen(path.c_str(), "rbe");
}

inline void close_file(int file) { ::close(file); }

inline int64_t read_at(int file, uint64_t offset, void* to, uint64_t most_bytes) {
  return TEMP_FAILURE_RETRY(::pread(file, to, most_bytes, static_cast<off_t>(offset)));
}

inline FileStatus status_from(const struct stat& status) {
  return {.is_regular = S_ISREG(status.st_mode),
          .identity = {status.st_dev, status.st_ino},
          .size = static_cast<uint64_t>(status.st_size),
          .modified = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
          .is_this_users = status.st_uid == ::geteuid(),
          .others_may_write = (status.st_mode & (S_IWGRP | S_IWOTH)) != 0};
}

inline std::optional<FileStatus> status_of(int file) {
  struct stat status{};
  if (::fstat(file, &status) != 0) return std::nullopt;
  return status_from(status);
}

inline std::optional<FileStatus> status_of(const std::string& path, Links links) {
  struct stat status{};
  const int flags = links == Links::Keep ? AT_SYMLINK_NOFOLLOW : 0;
  if (::fstatat(AT_FDCWD, path.c_str(), &status, flags) != 0) return std::nullopt;
  return status_from(status);
}

inline bool is_immutable(int file) {
  constexpr int kSeals = F_SEAL_WRITE | F_SEAL_SHRINK;
  // Headers before Linux 5.4 lack it.
  constexpr uint32_t kErofsMagic = 0xE0F5E1E2;
  const int seals = ::fcntl(file, F_GET_SEALS);
  if (seals >= 0 && (seals & kSeals) == kSeals) return true;
  struct statfs system{};
  return ::fstatfs(file, &system) == 0 &&
         (system.f_type == SQUASHFS_MAGIC || system.f_type == kErofsMagic);
}

inline void make_private_folder(const std::string& path) { ::mkdir(path.c_str(), S_IRWXU); }

inline bool make_private_file(const std::string& path) {
  constexpr mode_t kPrivate = S_IRUSR | S_IWUSR;
  ::mknod(path.c_str(), S_IFREG | kPrivate, 0);
  const std::optional<FileStatus> status = status_of(path, Links::Keep);
  return status && status->is_regular && status->is_this_users &&
         ::chmod(path.c_str(), kPrivate) == 0;
}

inline void touch(const std::string& path) {
  ::utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
}

inline size_t page_bytes() { return ::sysconf(_SC_PAGESIZE); }
inline uint64_t physical_memory() { return ::sysconf(_SC_PHYS_PAGES) * page_bytes(); }

inline void* map_file(int file, size_t bytes) {
  void* pages = ::mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

inline void* map_zeros(size_t bytes) {
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

inline void unmap(void* pages, size_t bytes) { ::munmap(pages, bytes); }

inline void prefer_huge_pages(void* pages, size_t bytes, bool are_wanted) {
  ::madvise(pages, bytes, are_wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

inline bool protect(void* pages, size_t bytes, Access access) {
  if (access != Access::Execute) {
    return ::mprotect(pages, bytes, PROT_READ | (access == Access::Write ? PROT_WRITE : 0)) == 0;
  }
  __builtin___clear_cache(static_cast<char*>(pages), static_cast<char*>(pages) + bytes);
  return ::mprotect(pages, bytes, PROT_READ | PROT_EXEC) == 0;
}

inline void* open_library(const std::string& file, std::string& cause) {
  void* library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) cause = ::dlerror();
  return library;
}

inline void* open_library_image(std::string_view image, std::string& cause) {
  const int file = ::memfd_create("tenon-kernels", MFD_CLOEXEC);
  for (ssize_t count = 0; file >= 0 && count >= 0 && !image.empty();) {
    count = TEMP_FAILURE_RETRY(::write(file, image.data(), image.size()));
    if (count > 0) image.remove_prefix(count);
  }
  const std::optional<FileStatus> status =
      file >= 0 && image.empty() ? status_of(file) : std::nullopt;
  void* library = nullptr;
  if (status) {
    // For a path that it has seen, dlopen returns the library that it already has, and descriptors'
    // numbers are reused. So the path also spells the inode, in binary, in parts that lead nowhere.
    std::string path = "/proc/self/fd/";
    for (uint64_t inode = status->identity.second; inode != 0; inode /= 2) {
      path += inode % 2 == 0 ? "/" : "./";
    }
    library = ::dlopen((path + std::to_string(file)).c_str(), RTLD_NOW | RTLD_LOCAL);
  }
  if (library == nullptr) cause = status ? ::dlerror() : last_error();
  if (file >= 0) ::close(file);
  return library;
}

inline void close_library_image(void* library) { ::dlclose(library); }

inline void* find_symbol(void* library, const char* name) { return ::dlsym(library, name); }

inline std::string library_holding(const void* address) {
  Dl_info library{};
  return ::dladdr(address, &library) != 0 ? library.dli_fname : "";
}

// The rest is for AArch64, RISC-V and the tools, which no other port has yet.

// A bit of AT_HWCAP, for word 0, or of AT_HWCAP2.
inline bool processor_has(int word, int bit) {
  return ((getauxval(word == 0 ? AT_HWCAP : AT_HWCAP2) >> bit) & 1) != 0;
}

// The length of SVE's vectors, or 0.
inline int sve_bytes() {
  const int state = ::prctl(PR_SVE_GET_VL);
  return state < 0 ? 0 : state & PR_SVE_VL_LEN_MASK;
}

// For the child of a fork.
inline void die_with_parent() { ::prctl(PR_SET_PDEATHSIG, SIGKILL); }

}  // namespace tenon::platform
