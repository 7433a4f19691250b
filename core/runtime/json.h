// JSON, without its heavy header.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace tenon::runtime {

using Json = nlohmann::json;

// Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& value);

// A discarded value if the text is no JSON, or is nested so deeply that copying or printing it
// could overflow the stack.
Json parse_json(std::string_view text);

}  // namespace tenon::runtime
