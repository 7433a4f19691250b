// platform.h on Windows, for x86-64. Include that, not this.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define NOGDI
#define WIN32_LEAN_AND_MEAN
#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#define TENON_ELF_CALL __attribute__((sysv_abi))

namespace tenon::platform {

inline constexpr bool kIsWindows = true;
inline constexpr char kPathListSeparator = ';';

inline std::wstring wide(const std::string& text) {
  return std::filesystem::path(std::u8string(text.begin(), text.end()));
}

inline std::string narrow(const std::wstring& text) {
  const std::u8string bytes = std::filesystem::path(text).u8string();
  return {bytes.begin(), bytes.end()};
}

inline HANDLE handle_of(int file) { return reinterpret_cast<HANDLE>(_get_osfhandle(file)); }

// Others may go on to replace or delete the file, as on other systems.
inline HANDLE open_handle(const std::string& path, DWORD access, DWORD flags = 0) {
  return CreateFileW(wide(path).c_str(), access,
                     FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr, OPEN_EXISTING,
                     FILE_FLAG_BACKUP_SEMANTICS | flags, nullptr);
}

inline std::string last_error() {
  return std::system_category().message(static_cast<int>(GetLastError()));
}

inline bool is_privileged() { return false; }

inline std::string environment(const char* name) {
  const wchar_t* value = _wgetenv(wide(name).c_str());
  return value == nullptr ? "" : narrow(value);
}

inline std::string home_folder(const std::string& user) {
  return user.empty() ? environment("USERPROFILE") : "";
}

// There is no cache, since this port cannot tell who may have written a file.
inline std::string user_folder(UserFolder kind) {
  if (kind == UserFolder::Cache) return "";
  return environment(kind == UserFolder::Config ? "APPDATA" : "LOCALAPPDATA");
}

inline int open_to_read(const std::string& path) {
  const HANDLE file = open_handle(path, GENERIC_READ);
  if (file == INVALID_HANDLE_VALUE) return -1;
  return _open_osfhandle(reinterpret_cast<intptr_t>(file), _O_RDONLY | _O_BINARY | _O_NOINHERIT);
}

inline std::FILE* open_stream_to_read(const std::string& path) {
  const int file = open_to_read(path);
  return file < 0 ? nullptr : _fdopen(file, "rb");
}

inline void close_file(int file) { _close(file); }

inline int64_t read_at(int file, uint64_t offset, void* to, uint64_t most_bytes) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD count = 0;
  const auto wanted = static_cast<DWORD>(std::min<uint64_t>(most_bytes, 1 << 30));
  if (ReadFile(handle_of(file), to, wanted, &count, &place) != 0) return count;
  return GetLastError() == ERROR_HANDLE_EOF ? 0 : -1;
}

inline std::optional<FileStatus> status_from(HANDLE file) {
  if (file == INVALID_HANDLE_VALUE) return std::nullopt;
  if (GetFileType(file) != FILE_TYPE_DISK) return FileStatus();
  BY_HANDLE_FILE_INFORMATION found{};
  if (GetFileInformationByHandle(file, &found) == 0) return std::nullopt;
  const auto join = [](DWORD high, DWORD low) { return (uint64_t{high} << 32) | low; };
  constexpr uint64_t kTicksInASecond = 10'000'000;
  const uint64_t ticks =
      join(found.ftLastWriteTime.dwHighDateTime, found.ftLastWriteTime.dwLowDateTime);
  return FileStatus{
      .is_regular = (found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0,
      .identity = {found.dwVolumeSerialNumber, join(found.nFileIndexHigh, found.nFileIndexLow)},
      .size = join(found.nFileSizeHigh, found.nFileSizeLow),
      .modified = {ticks / kTicksInASecond, ticks % kTicksInASecond * 100}};
}

inline std::optional<FileStatus> status_of(int file) { return status_from(handle_of(file)); }

inline std::optional<FileStatus> status_of(const std::string& path, Links links) {
  const HANDLE file = open_handle(path, 0, links == Links::Keep ? FILE_FLAG_OPEN_REPARSE_POINT : 0);
  const std::optional<FileStatus> status = status_from(file);
  if (file != INVALID_HANDLE_VALUE) CloseHandle(file);
  return status;
}

inline bool is_immutable(int /*file*/) { return false; }

inline void make_private_folder(const std::string& /*path*/) {}
inline bool make_private_file(const std::string& /*path*/) { return false; }

inline void touch(const std::string& path) {
  const HANDLE file = open_handle(path, FILE_WRITE_ATTRIBUTES, FILE_FLAG_OPEN_REPARSE_POINT);
  if (file == INVALID_HANDLE_VALUE) return;
  FILETIME now{};
  GetSystemTimeAsFileTime(&now);
  SetFileTime(file, nullptr, nullptr, &now);
  CloseHandle(file);
}

inline uint64_t physical_memory() {
  MEMORYSTATUSEX status{.dwLength = sizeof status};
  GlobalMemoryStatusEx(&status);
  return status.ullTotalPhys;
}

inline size_t page_bytes() {
  SYSTEM_INFO system{};
  GetSystemInfo(&system);
  return system.dwPageSize;
}

inline void* map_file(int file, size_t bytes) {
  const HANDLE mapping = CreateFileMappingW(handle_of(file), nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (mapping == nullptr) return nullptr;
  void* pages = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, bytes);
  CloseHandle(mapping);
  return pages;
}

inline void* map_zeros(size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

inline void unmap(void* pages, size_t /*bytes*/) {
  MEMORY_BASIC_INFORMATION region{};
  VirtualQuery(pages, &region, sizeof region);
  region.Type == MEM_MAPPED ? UnmapViewOfFile(pages) : VirtualFree(pages, 0, MEM_RELEASE);
}

// Large pages take a privilege that programs seldom have.
inline void prefer_huge_pages(void* /*pages*/, size_t /*bytes*/, bool /*are_wanted*/) {}

inline bool protect(void* pages, size_t bytes, Access access) {
  DWORD before = 0;
  if (access != Access::Execute) {
    const DWORD wanted = access == Access::Write ? PAGE_READWRITE : PAGE_READONLY;
    return VirtualProtect(pages, bytes, wanted, &before) != 0;
  }
  return VirtualProtect(pages, bytes, PAGE_EXECUTE_READ, &before) != 0 &&
         FlushInstructionCache(GetCurrentProcess(), pages, bytes) != 0;
}

// The search leaves out the working directory and the PATH.
inline void* open_library(const std::string& file, std::string& cause) {
  const std::filesystem::path path = std::filesystem::path(wide(file)).make_preferred();
  const DWORD search = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS |
                       (path.is_absolute() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
  const HMODULE library = LoadLibraryExW(path.c_str(), nullptr, search);
  if (library == nullptr) cause = last_error().insert(0, file + ": ");
  return library;
}

inline void* open_library_image(std::string_view /*image*/, std::string& cause) {
  cause = "Windows has no loader for ELF files";
  return nullptr;
}

inline void close_library_image(void* /*library*/) {}

inline void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

inline std::string library_holding(const void* address) {
  constexpr DWORD kLongestPath = 32768;
  HMODULE library = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      static_cast<LPCWSTR>(address), &library);
  std::wstring file(kLongestPath, L'\0');
  file.resize(GetModuleFileNameW(library, file.data(), kLongestPath));
  return narrow(file);
}

}  // namespace tenon::platform
