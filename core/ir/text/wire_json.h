// Strict reading and writing of the JSON in hooks' arguments and results.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <utility>

#include "tenon/abi/call.h"
#include "tenon/ir/quote.h"

namespace tenon::wire {

using Json = nlohmann::json;

// JSON holds only UTF-8, which the library checks as it writes. Checking each string as it goes in
// lets the message name the culprit.
inline const std::string& utf8(const std::string& text) {
  try {
    Json(text).dump();
  } catch (const Json::type_error&) {
    fail("{} is not valid UTF-8; rename it", quote(text));
  }
  return text;
}

inline abi::Value to_value(const Json& json) { return abi::Value::text(json.dump()); }

inline void read_json(const abi::Value& value, std::string_view what,
                      const std::function<void(const Json&)>& read) {
  try {
    const Json json = Json::parse(value.as_bytes());
    if (!json.is_object()) fail("it is not a JSON object");
    read(json);
  } catch (const Json::exception& error) {
    fail("malformed {}: {}", what, error.what());
  } catch (const Error& error) {
    fail("malformed {}: {}", what, error.what());
  }
}

// The library's own conversions round and wrap.
template <typename T>
T integer(const Json& json) {
  const bool fits = json.is_number_unsigned()
                        ? std::in_range<T>(json.get<uint64_t>())
                        : json.is_number_integer() && std::in_range<T>(json.get<int64_t>());
  if (!fits)
    fail("expected an integer in range, not {}", json.is_number() ? json.dump() : json.type_name());
  return json.get<T>();
}

inline const std::string& string(const Json& json) { return json.get_ref<const std::string&>(); }

// A key that is left out stands for an empty object or array.
inline const Json::object_t& members(const Json& json, const char* key) {
  static const Json::object_t kNone;
  return json.contains(key) ? json.at(key).get_ref<const Json::object_t&>() : kNone;
}

inline const Json::array_t& items(const Json& json) { return json.get_ref<const Json::array_t&>(); }

inline const Json::array_t& items(const Json& json, const char* key) {
  static const Json::array_t kNone;
  return json.contains(key) ? items(json.at(key)) : kNone;
}

template <typename T>
std::vector<T> integers(const Json& json) {
  std::vector<T> values;
  for (const Json& item : items(json)) values.push_back(integer<T>(item));
  return values;
}

inline std::vector<std::string> strings(const Json::array_t& array) {
  std::vector<std::string> values;
  for (const Json& item : array) values.push_back(string(item));
  return values;
}

inline Json utf8(const std::vector<std::string>& values) {
  Json json = Json::array();
  for (const std::string& value : values) json.push_back(utf8(value));
  return json;
}

}  // namespace tenon::wire
