// Which values of a target's attribute a file that is not trusted may set.
#pragma once

#include <algorithm>
#include <cctype>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "tenon/support/platform.h"

namespace tenon {

// Whether a word is no path and no option, and names nothing in the working directory or on the
// PATH.
inline bool is_plain_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_+-.").find(c) != std::string_view::npos;
  };
  if (word.starts_with('-') || !std::ranges::all_of(word, is_plain)) return false;
  constexpr char kSeparator = platform::kPathListSeparator;
  std::istringstream folders(std::string{'.', kSeparator} + platform::environment("PATH"));
  for (std::string folder; std::getline(folders, folder, kSeparator);) {
    if (platform::status_of(folder.append("/").append(word))) return false;
  }
  return true;
}

// `names_code` is the attribute's "code" in tenon_context_plugins. Where the manifest leaves that
// open, the value's `texts` decide.
inline bool needs_trust(std::optional<bool> names_code, const std::vector<std::string>& texts) {
  if (names_code) return *names_code;
  for (std::string text : texts) {
    std::ranges::replace(text, ',', ' ');
    std::istringstream words(text);
    for (std::string word; words >> word;) {
      if (!is_plain_word(word)) return true;
    }
  }
  return false;
}

}  // namespace tenon
