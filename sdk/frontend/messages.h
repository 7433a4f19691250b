// Pieces of error messages.
#pragma once

#include <string>
#include <vector>

#include "tenon/abi/error.h"

namespace tenon::frontend {

inline std::string join(const std::vector<std::string>& items, std::string_view separator = ", ") {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text.append(i == 0 ? "" : separator).append(items[i]);
  return text;
}

// "'a', 'b'", or "none".
inline std::string list_names(const std::vector<std::string>& names) {
  return names.empty() ? "none" : '\'' + join(names, "', '") + '\'';
}

// Quoted, unless a shell would leave it as it is.
inline std::string shell_word(const std::string& text) {
  if (text.find_first_of(" \t*?()[]{}<>|&;$#!~`'\"\\") == std::string::npos) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

// Runs `body`, and puts `place` before the message of any error.
template <typename Body>
auto within(const std::string& place, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.status(), place + ": " + error.what());
  }
}

}  // namespace tenon::frontend
