// Paths as users write them in settings and options.
#pragma once

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "tenon/abi/error.h"

namespace tenon {

// That of the process's own user if `user` is empty. It is empty if there is none.
inline std::string home_folder(const std::string& user) {
  const char* variable = user.empty() ? secure_getenv("HOME") : nullptr;
  if (variable != nullptr && variable[0] == '/') return variable;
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

// Replaces a leading `~` or `~USER`, as a shell does. Where there is no such user, a lone name
// stays as it is, and a longer path is an error.
inline std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const size_t end = std::min(path.find('/'), path.size());
  const std::string home = home_folder(path.substr(1, end - 1));
  if (!home.empty()) return home + path.substr(end);
  if (end == path.size() && end > 1) return path;
  fail("'{0}' starts with no known home folder; give the whole path, or write './{0}'", path);
}

// The file of an origin of the form "FILE:LINE:COLUMN"; empty for a flag or a variable.
inline std::string file_of_origin(const std::string& origin) {
  if (!origin.starts_with('/')) return "";
  return origin.substr(0, origin.rfind(':', origin.rfind(':') - 1));
}

// Expands `~`. A path that was written in a file is relative to that file.
inline std::string resolve_path(const std::string& written, const std::string& origin) {
  const std::filesystem::path file = file_of_origin(origin);
  try {
    if (file.empty() || written.empty()) return expand_home(written);
    if (written.starts_with('$')) {
      fail("'{0}' is not expanded; write '~' or the whole path, or else './{0}'", written);
    }
    return (file.parent_path() / expand_home(written)).lexically_normal();
  } catch (const Error& error) {
    fail("{}{}{}", origin, origin.empty() ? "" : ": ", error.what());
  }
}

}  // namespace tenon
