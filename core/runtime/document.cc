#include "tenon/runtime/document.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/support/read_toml.h"
#include "tenon/support/suggest.h"

namespace tenon::runtime {
namespace {

// Dates and times, which no setting takes, become null.
Json convert(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, item] : *table) object[std::string(key.str())] = convert(item);
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json items = Json::array();
    for (const toml::node& item : *array) items.push_back(convert(item));
    return items;
  }
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return node.as_integer()->get();
  if (node.is_floating_point()) return node.as_floating_point()->get();
  if (node.is_boolean()) return node.as_boolean()->get();
  return nullptr;
}

void locate_parts(const toml::node& node, const Pointer& where, const std::string& path,
                  std::map<std::string, std::string>& origins) {
  const auto child = [&](const toml::node& item, const Pointer& at, const auto& written) {
    origins[at.to_string()] = origin_of(path, written.source());
    locate_parts(item, at, path, origins);
  };
  if (const toml::table* table = node.as_table()) {
    for (const auto& [key, item] : *table) child(item, where / std::string(key.str()), key);
  } else if (const toml::array* array = node.as_array()) {
    for (size_t i = 0; i < array->size(); ++i) child((*array)[i], where / i, (*array)[i]);
  }
}

void record_origin(Document& document, const Pointer& where, const std::string& origin) {
  document.origins[where.to_string()] = origin;
  const Json& value = document.root.at(where);
  if (!value.is_structured()) return;
  for (const auto& item : value.items()) record_origin(document, where / item.key(), origin);
}

std::string spell_key(const std::string& key) {
  const auto is_bare = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  return !key.empty() && std::ranges::all_of(key, is_bare) ? key : to_text(key);
}

bool is_nested_within(const Json& value, int levels) {
  if (!value.is_structured()) return true;
  return levels > 0 && std::all_of(value.begin(), value.end(), [&](const Json& item) {
           return is_nested_within(item, levels - 1);
         });
}

}  // namespace

Json parse_json(std::string_view text) {
  constexpr int kMostLevels = 64;
  Json parsed = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!is_nested_within(parsed, kMostLevels)) parsed = Json::value_t::discarded;
  return parsed;
}

std::string to_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

bool has_type(const Json& value, Type type) {
  switch (type) {
    case Type::String: return value.is_string();
    case Type::Integer: return value.is_number_integer();
    case Type::Boolean: return value.is_boolean();
    case Type::Strings:
      return value.is_array() && std::all_of(value.begin(), value.end(),
                                             [](const Json& item) { return item.is_string(); });
    case Type::Array: return value.is_array();
    case Type::Table: return value.is_object();
  }
  return false;
}

std::string_view type_name(Type type) {
  static constexpr std::array kNames{
      "a string", "an integer", "true or false", "an array of strings", "an array", "a table"};
  return kNames[static_cast<size_t>(type)];
}

std::string to_toml(const Json& value) {
  if (!value.is_structured()) return to_text(value);
  std::string items;
  for (const auto& item : value.items()) {
    if (!items.empty()) items += ", ";
    if (value.is_object()) items += spell_key(item.key()) + " = ";
    items += to_toml(item.value());
  }
  return value.is_object() ? "{" + items + "}" : "[" + items + "]";
}

Document Document::read_toml(const std::string& path) {
  const toml::table table = tenon::read_toml(path);
  Document document{convert(table), {{"", path}}};
  locate_parts(table, Pointer(), path, document.origins);
  return document;
}

Document Document::read_toml_without_origins(const std::string& path) {
  return {.root = convert(tenon::read_toml(path)), .file = path};
}

Document Document::from_json(Json root, const std::string& origin) {
  Document document;
  document.root = std::move(root);
  record_origin(document, Pointer(), origin);
  return document;
}

std::string Document::origin(Pointer where) const {
  if (origins.empty() && !file.empty()) origins = read_toml(file).origins;
  while (!where.empty() && !origins.contains(where.to_string())) where.pop_back();
  const auto found = origins.find(where.to_string());
  return found == origins.end() ? "" : found->second;
}

std::string Document::key(const Pointer& where) const {
  if (where.empty()) return "";
  const Pointer parent = where.parent_pointer();
  const std::string& last = where.back();
  if (root.contains(parent) && root.at(parent).is_array()) return key(parent) + "[" + last + "]";
  return key(parent) + (parent.empty() ? "" : ".") + spell_key(last);
}

void Document::reject(const Pointer& where, std::string_view complaint) const {
  fail("{}: '{}' {}", origin(where), key(where), complaint);
}

const Json* Document::find(const Pointer& where, Type type) const {
  if (!root.contains(where)) return nullptr;
  const Json& value = root.at(where);
  if (!has_type(value, type)) {
    reject(where, fmt::format("must be {}{}", type_name(type),
                              value.is_null() ? "" : ", not " + to_toml(value)));
  }
  return &value;
}

const Json& Document::require(const Pointer& where, Type type) const {
  const Json* value = find(where, type);
  if (value == nullptr) reject(where, fmt::format("is missing; it must be {}", type_name(type)));
  return *value;
}

Json Document::value_or(const Pointer& where, Type type, Json otherwise) const {
  if (const Json* value = find(where, type)) return *value;
  return otherwise;
}

void Document::check_keys(const Pointer& table,
                          std::initializer_list<std::string_view> known) const {
  for (const Pointer& member : members(table)) {
    if (std::ranges::find(known, member.back()) != known.end()) continue;
    std::string hint = did_you_mean(member.back(), known);
    if (hint.empty())
      hint = fmt::format("; the keys here are {}", fmt::join(known.begin(), known.end(), ", "));
    reject(member, "is an unknown key" + hint);
  }
}

std::vector<Pointer> Document::members(const Pointer& table) const {
  std::vector<Pointer> found;
  if (const Json* items = find(table, Type::Table)) {
    for (const auto& item : items->items()) found.push_back(table / item.key());
  }
  return found;
}

}  // namespace tenon::runtime
