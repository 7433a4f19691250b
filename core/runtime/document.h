// A tree of settings that knows where each part of it was written.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "tenon/runtime/json.h"

namespace tenon::runtime {

using Pointer = Json::json_pointer;

enum class Type : uint8_t { String, Integer, Boolean, Strings, Array, Table };

bool has_type(const Json& value, Type type);
// For example "an array of strings".
std::string_view type_name(Type type);

// On one line.
std::string to_toml(const Json& value);

struct Document {
  Json root = Json::object();
  // By JSON pointer.
  mutable std::map<std::string, std::string> origins;
  // If not empty, the first call of origin() reads this file again to fill `origins`.
  std::string file;

  static Document read_toml(const std::string& path);
  // Faster, for a document that one thread reads and whose origins only an error needs.
  static Document read_toml_without_origins(const std::string& path);
  // `root` must be an object.
  static Document from_json(Json root, const std::string& origin);

  // That of the nearest enclosing part that has one.
  std::string origin(Pointer where) const;
  // As in a TOML file: `target.gpu.arch`, `pin[0].ops`.
  std::string key(const Pointer& where) const;
  [[noreturn]] void reject(const Pointer& where, std::string_view complaint) const;

  // Null if absent, and an error if of another type.
  const Json* find(const Pointer& where, Type type) const;
  const Json& require(const Pointer& where, Type type) const;
  Json value_or(const Pointer& where, Type type, Json otherwise) const;
  // Rejects any other key in the table, with a suggestion.
  void check_keys(const Pointer& table, std::initializer_list<std::string_view> known) const;
  // Where the items of a table are; none if it is absent.
  std::vector<Pointer> members(const Pointer& table) const;
};

}  // namespace tenon::runtime
