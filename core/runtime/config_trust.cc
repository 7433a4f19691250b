#include "tenon/runtime/config_trust.h"

#include "tenon/runtime/registry.h"
#include "tenon/support/attribute_trust.h"

namespace tenon::runtime {
namespace {

// A table's kind may be a preset, or be known only to an artifact. Every attribute of the name
// then counts.
std::vector<Json> schemas_of(const Registry& registry, const std::string& kind,
                             const std::string& attribute) {
  std::vector<Json> schemas;
  for (const Plugin& plugin : registry.plugins()) {
    if (!plugin.reason.empty()) continue;
    for (const auto& [name, declaration] : plugin.targets) {
      const Json& attributes = declaration.at("attributes");
      if (!attributes.contains(attribute)) continue;
      if (name == kind) return {attributes.at(attribute)};
      schemas.push_back(attributes.at(attribute));
    }
  }
  return schemas;
}

bool value_needs_trust(const Json& schema, const Json& value) {
  std::vector<std::string> texts;
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    if (item.is_string()) texts.push_back(item);
  }
  std::optional<bool> names_code;
  if (schema.contains("code")) names_code = schema.at("code").get<bool>();
  return needs_trust(names_code, texts);
}

}  // namespace

std::vector<Pointer> settings_needing_trust(const Document& layer, const Document& earlier) {
  std::vector<Pointer> found;
  for (const Pointer& where : {Pointer("/plugins/path"), Pointer("/cache-dir")}) {
    if (layer.root.contains(where) && !layer.root.at(where).empty()) found.push_back(where);
  }
  // Whoever turned the cache off wants no weights on disk.
  const Pointer bound("/cache-megabytes");
  if (layer.root.contains(bound) && earlier.root.contains(bound) &&
      layer.root.at(bound) > earlier.root.at(bound)) {
    found.push_back(bound);
  }
  return found;
}

std::vector<Pointer> attributes_needing_trust(const Document& layer, const Document& merged,
                                              const Registry& registry) {
  std::vector<Pointer> found;
  for (const Pointer& table : layer.members(Pointer("/target"))) {
    const std::string kind = merged.root.value(table / "kind", table.back());
    for (const Pointer& where : layer.members(table)) {
      const auto objects = [&](const Json& schema) {
        return value_needs_trust(schema, layer.root.at(where));
      };
      if (std::ranges::any_of(schemas_of(registry, kind, where.back()), objects)) {
        found.push_back(where);
      }
    }
  }
  return found;
}

}  // namespace tenon::runtime
