// Which values of a target's attribute a file that is not trusted may set.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace tenon {

// Whether a word is no path and no option, and names nothing in the working directory or on the
// PATH.
inline bool is_plain_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_+-.").find(c) != std::string_view::npos;
  };
  if (word.starts_with('-') || !std::ranges::all_of(word, is_plain)) return false;
  const char* search_path = secure_getenv("PATH");
  std::istringstream folders(std::string(".:") + (search_path != nullptr ? search_path : ""));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (::access(folder.append("/").append(word).c_str(), F_OK) == 0) return false;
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
