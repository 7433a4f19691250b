#include "tenon/runtime/json_text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tenon/runtime/json.h"

namespace tenon::runtime {
namespace {

void append_string(std::string& text, std::string_view value) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(value, is_plain)) {
    ((text += '"') += value) += '"';
  } else {
    text += to_text(value);
  }
}

}  // namespace

void ObjectText::begin(std::string_view key) {
  if (!members_.empty()) members_ += ',';
  append_string(members_, key);
  members_ += ':';
}

ObjectText& ObjectText::add(std::string_view key, std::string_view json) {
  begin(key);
  members_ += json;
  return *this;
}

ObjectText& ObjectText::add_string(std::string_view key, std::string_view value) {
  begin(key);
  append_string(members_, value);
  return *this;
}

}  // namespace tenon::runtime
