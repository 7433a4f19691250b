#include "tenon/runtime/attributes.h"

#include <algorithm>

#include "tenon/runtime/document.h"
#include "tenon/support/paths.h"
#include "tenon/support/suggest.h"

namespace tenon::runtime {
namespace {

Type attribute_type(const Json& schema) {
  const Json& type = schema.at("type");
  if (type == "int") return Type::Integer;
  if (type == "bool") return Type::Boolean;
  return type == "list" ? Type::Strings : Type::String;
}

void resolve_paths(Json& value, const std::string& origin) {
  if (value.is_string()) {
    value = resolve_path(value, origin);
    return;
  }
  for (Json& item : value) resolve_paths(item, origin);
}

void apply_settings(Json& target, const Json& schemas, const Document& settings) {
  const Pointer table = Pointer("/target") / target.at("name").get<std::string>();
  const Json* kind = settings.find(table / "kind", Type::String);
  if (kind != nullptr && *kind != target.at("kind")) return;

  std::vector<std::string> known;
  for (const auto& schema : schemas.items()) known.push_back(schema.key());
  for (const Pointer& where : settings.members(table)) {
    const std::string& name = where.back();
    if (name == "kind") continue;
    if (!schemas.contains(name)) {
      settings.reject(where, "is no attribute of this target" + did_you_mean(name, known));
    }
    const Json& schema = schemas.at(name);
    if (schema.at("when") != "load") continue;
    Json value = settings.root.at(where);
    // A device that may be chosen by index or by name is a string.
    if (value.is_number_integer() && attribute_type(schema) == Type::String) value = to_text(value);
    const std::string fault = check_attribute(schema, value);
    if (!fault.empty()) settings.reject(where, fault);
    if (schema.at("path") == true) resolve_paths(value, settings.origin(where));
    target["attributes"][name] = value;
  }
}

void apply_device(Json& target, const Json& schemas, const std::string& device) {
  const auto name = target.at("name").get<std::string>();
  if (!schemas.contains("device") || schemas.at("device").at("when") != "load") {
    fail("--device {}={}: the target '{}' has no device to choose", name, device, name);
  }
  const Json& schema = schemas.at("device");
  Json value = parse_json(device);
  if (value.is_discarded() || attribute_type(schema) == Type::String) value = device;
  const std::string fault = check_attribute(schema, value);
  if (!fault.empty()) fail("--device {}={}: the device {}", name, device, fault);
  target["attributes"]["device"] = value;
}

}  // namespace

std::string check_attribute(const Json& schema, const Json& value) {
  const Type type = attribute_type(schema);
  if (!has_type(value, type)) {
    return fmt::format("must be {}, not {}", type_name(type), to_toml(value));
  }
  if (!schema.contains("choices")) return "";
  const Json& choices = schema.at("choices");
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    if (std::find(choices.begin(), choices.end(), item) == choices.end()) {
      return fmt::format("must be one of {}, not {}", to_toml(choices), to_toml(item));
    }
  }
  return "";
}

void settle_attributes(Json& target, const Json& schemas, const Document& settings,
                       const std::optional<std::string>& device) {
  for (const auto& schema : schemas.items()) {
    if (schema.value().contains("default")) {
      target["attributes"].emplace(schema.key(), schema.value().at("default"));
    }
  }
  apply_settings(target, schemas, settings);
  if (device) apply_device(target, schemas, *device);
}

}  // namespace tenon::runtime
