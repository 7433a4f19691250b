// Names from a model, made safe to stand in the IR's text.
#pragma once

#include <string>
#include <string_view>

namespace tenon {

constexpr bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }

constexpr bool in_identifier(char c) {
  return is_ascii_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// In double quotes. A quote, a backslash, a control character or a byte beyond ASCII becomes \xNN.
std::string quote(std::string_view text);

// Leaves an identifier ([A-Za-z_][A-Za-z0-9_]*) as it is.
std::string quote_if_needed(std::string_view text);

}  // namespace tenon
