// Paths as users write them in settings and options.
#pragma once

#include <filesystem>
#include <string>

#include "tenon/abi/error.h"
#include "tenon/support/platform.h"

namespace tenon {

inline bool is_absolute(const std::string& path) {
  return std::filesystem::path(path).is_absolute();
}

// Replaces a leading `~` or `~USER`, as a shell does. Where there is no such user, a lone name
// stays as it is, and a longer path is an error.
inline std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const size_t end = std::min(path.find('/'), path.size());
  const std::string home = platform::home_folder(path.substr(1, end - 1));
  if (!home.empty()) return home + path.substr(end);
  if (end == path.size() && end > 1) return path;
  fail("'{0}' starts with no known home folder; give the whole path, or write './{0}'", path);
}

// The file of an origin of the form "FILE:LINE:COLUMN"; empty for a flag or a variable.
inline std::string file_of_origin(const std::string& origin) {
  if (!is_absolute(origin)) return "";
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
    return (file.parent_path() / expand_home(written)).lexically_normal().generic_string();
  } catch (const Error& error) {
    fail("{}{}{}", origin, origin.empty() ? "" : ": ", error.what());
  }
}

}  // namespace tenon
