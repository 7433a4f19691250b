#include "tenon/compile/dump_folder.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "tenon/support/atomic_file.h"

namespace tenon::compiler {

DumpFolder::DumpFolder(std::string path, const char* role, UsedFiles& used)
    : path_(std::move(path)), role_(role), used_(used) {
  std::error_code error;
  if (enabled()) std::filesystem::create_directories(path_, error);
  if (error) fail("cannot create the folder '{}': {}", path_, error.message());
}

void DumpFolder::write(std::string_view name, std::string_view contents) {
  if (!enabled()) return;
  // The end of a long name is kept, for its extension.
  constexpr size_t kLongestName = 128;
  std::string safe(name.substr(name.size() - std::min(name.size(), kLongestName)));
  std::ranges::replace_if(
      safe, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  const std::string file = fmt::format("{}/{:03}-{}", path_, count_++, safe);
  used_.add_output(file, role_);
  write_file(file, contents);
}

}  // namespace tenon::compiler
