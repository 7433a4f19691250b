// JSON in and out. Parsing and printing are slow to compile, so they are instantiated only once.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace tenon::cli {

using Json = nlohmann::ordered_json;

Json parse_json(std::string_view text);
// On one line.
std::string to_text(const Json& json);
// Indented, and in ASCII, on standard output.
void print_json(const Json& json);

}  // namespace tenon::cli
