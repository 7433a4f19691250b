// Files that appear whole or not at all.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "tenon/support/new_file.h"

namespace tenon {

inline void write_file(std::string path, std::string_view contents) {
  AtomicFile file(std::move(path));
  file.write(contents.data(), contents.size());
  file.commit();
}

// For files that belong together: none takes its place until all are written. The folder must
// exist.
inline void write_files(const std::string& folder,
                        const std::map<std::string, std::string>& contents_by_name) {
  std::deque<AtomicFile> files;
  for (const auto& [name, contents] : contents_by_name) {
    files.emplace_back(fmt::format("{}/{}", folder, name)).write(contents.data(), contents.size());
  }
  for (AtomicFile& file : files) file.commit();
}

}  // namespace tenon
