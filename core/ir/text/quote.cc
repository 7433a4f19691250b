#include "tenon/ir/quote.h"

#include <fmt/format.h>

#include <algorithm>

namespace tenon {

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    if (c < ' ' || c > '~' || c == '"' || c == '\\') {
      quoted += fmt::format("\\x{:02x}", c);
    } else {
      quoted += static_cast<char>(c);
    }
  }
  return quoted + '"';
}

std::string quote_if_needed(std::string_view text) {
  const bool plain =
      !text.empty() && !is_ascii_digit(text[0]) && std::ranges::all_of(text, in_identifier);
  return plain ? std::string(text) : quote(text);
}

}  // namespace tenon
