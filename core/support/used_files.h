// Keeps a command from writing over what it reads, or writing one file twice.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "tenon/abi/error.h"
#include "tenon/support/platform.h"

namespace tenon {

// Whichever of two files that clash is added last fails, so add each before anything is written.
// Links and other spellings of a path count as the same file. Devices and pipes never clash.
class UsedFiles {
 public:
  void add_input(const std::string& path) {
    const std::optional<std::string> key = identity(path);
    if (!key) return;
    inputs_.emplace(*key, path);
    if (outputs_.contains(*key)) refuse(outputs_.at(*key), path);
  }

  // `role` is a noun, such as "artifact". A file may be added again in the same role.
  void add_output(const std::string& path, const std::string& role) {
    const std::optional<std::string> key = identity(path);
    if (!key) return;
    if (inputs_.contains(*key)) refuse(role, inputs_.at(*key));
    const std::string& earlier = outputs_.emplace(*key, role).first->second;
    if (earlier == role) return;
    fail("the {} and the {} are both '{}'; give one another name", earlier, role, path);
  }

 private:
  static std::optional<std::string> identity(const std::string& path) {
    if (path.empty()) return std::nullopt;
    if (const std::optional<platform::FileStatus> status = platform::status_of(path)) {
      if (!status->is_regular) return std::nullopt;
      return fmt::format("{}:{}", status->identity.first, status->identity.second);
    }
    std::error_code error;
    const std::filesystem::path whole = std::filesystem::absolute(path, error);
    const std::filesystem::path resolved = std::filesystem::weakly_canonical(whole, error);
    return error ? path : resolved.string();
  }

  [[noreturn]] static void refuse(const std::string& role, const std::string& input) {
    fail("the {} would replace '{}', which is needed to make it; give it another name", role,
         input);
  }

  // By identity: each input's path, and each output's role.
  std::map<std::string, std::string> inputs_;
  std::map<std::string, std::string> outputs_;
};

}  // namespace tenon
