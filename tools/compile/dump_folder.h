// The folders of --dump-ir and --dump-code.
#pragma once

#include <string>
#include <string_view>

#include "tenon/support/used_files.h"

namespace tenon::compiler {

class DumpFolder {
 public:
  // Creates the folder. With an empty path, nothing is dumped. Each file is added to `used` in
  // `role`.
  DumpFolder(std::string path, const char* role, UsedFiles& used);

  bool enabled() const { return !path_.empty(); }

  // Files are numbered in order. Whatever `name` holds, each is a new file directly in the folder.
  void write(std::string_view name, std::string_view contents);

 private:
  std::string path_;
  const char* role_;
  UsedFiles& used_;
  int count_ = 0;
};

}  // namespace tenon::compiler
