#include "json.h"

#include <cstdio>
#include <nlohmann/json.hpp>

namespace tenon::cli {
namespace {

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace

Json parse_json(std::string_view text) { return Json::parse(text); }

std::string to_text(const Json& json) { return dump(json, -1); }

void print_json(const Json& json) { std::puts(dump(json, 2).c_str()); }

}  // namespace tenon::cli
