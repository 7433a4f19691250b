// The error for sizes that a model does not take.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tenon {

// Each of `shown` takes the place of one "{}" in `text`.
inline std::string breach_message(const std::string& node, std::string_view text,
                                  std::span<const int64_t> shown) {
  std::string message = "the node '" + node + "' ";
  for (const int64_t value : shown) {
    const size_t gap = text.find("{}");
    if (gap == std::string_view::npos) break;
    message.append(text.substr(0, gap)).append(std::to_string(value));
    text.remove_prefix(gap + 2);
  }
  return message.append(text);
}

}  // namespace tenon
