#include "tenon/driver/environment.h"

#include <nlohmann/json.hpp>

namespace tenon::driver {
namespace {

using Json = nlohmann::json;
using Pointer = Json::json_pointer;
using Names = std::vector<std::string>;

constexpr std::string_view kPassPrefix = "pass.";

class SettingsReader {
 public:
  explicit SettingsReader(const Json& config)
      : settings_(config.at("settings")), origins_(config.at("origins")) {}

  Settings read() const {
    Settings result;
    for (const Pointer& variant : items(Pointer("/variants")))
      result.variants.push_back(targets(variant));
    if (result.variants.empty()) result.variants.push_back(targets(Pointer("/targets")));
    if (settings_.contains("host")) result.host = text(Pointer("/host"));

    const Json tables = settings_.value("target", Json::object());
    for (const auto& [name, value] : tables.items()) result.tables[name] = table(name);
    for (const Pointer& where : items(Pointer("/pin"))) result.pins.push_back(pin(where));

    result.opt_level = settings_.value(Pointer("/passes/opt-level"), result.opt_level);
    result.enabled_passes = settings_.value(Pointer("/passes/enable"), Names());
    result.disabled_passes = settings_.value(Pointer("/passes/disable"), Names());
    return result;
  }

 private:
  std::string origin(const Pointer& where) const { return origins_.value(where.to_string(), ""); }

  Located text(const Pointer& where) const {
    const Json& value = settings_.at(where);
    return {value.is_string() ? value.get<std::string>() : value.dump(), origin(where)};
  }

  std::vector<Pointer> items(const Pointer& array) const {
    std::vector<Pointer> result;
    const size_t count = settings_.contains(array) ? settings_.at(array).size() : 0;
    for (size_t i = 0; i < count; ++i) result.push_back(array / i);
    return result;
  }

  std::vector<Located> targets(const Pointer& array) const {
    std::vector<Located> result;
    for (const Pointer& item : items(array)) result.push_back(text(item));
    return result;
  }

  TargetSpec table(const std::string& name) const {
    const Pointer where = Pointer("/target") / name;
    TargetSpec spec = parse_target_object(settings_.at(where).dump(), origin(where));
    for (TargetSpec::Option& option : spec.options) option.origin = origin(where / option.key);
    if (spec.head.empty()) {
      spec.head = name;
    } else {
      spec.origin = origin(where / "kind");
    }
    return spec;
  }

  Pin pin(const Pointer& where) const {
    Pin result{.ops = settings_.value(where / "ops", Names()), .target = text(where / "target")};
    if (settings_.contains(where / "nodes")) result.nodes = text(where / "nodes").text;
    return result;
  }

  const Json& settings_;
  const Json& origins_;
};

Attribute read_attribute(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number()) return value.get<int64_t>();
  if (value.is_string()) return value.get<std::string>();
  return value.get<Names>();
}

TargetKind read_kind(const Json& plugin, const Json& target) {
  TargetKind kind{.plugin = plugin.at("name"), .device = target.at("device")};
  target.at("passes").get_to(kind.passes);
  kind.ir_version = plugin.at("ir");
  kind.can_share_device = plugin.at("abi") != "1.0";
  kind.also = target.value("also", "");
  kind.composites = target.value("composites", kind.composites);
  for (const auto& [name, hook] : plugin.at("hooks").items()) {
    if (name.starts_with(kOperatorPrefix))
      kind.composites.insert(name.substr(kOperatorPrefix.size()));
  }
  for (const auto& [name, attribute] : target.at("attributes").items()) {
    AttributeRule& rule = kind.attributes[name];
    rule.type = attribute.at("type");
    rule.is_host = attribute.value("host", false);
    rule.is_settled_at_load = attribute.at("when") == "load";
    rule.is_path = attribute.value("path", false);
    if (attribute.contains("code")) rule.names_code = attribute["code"].get<bool>();
    if (attribute.contains("default")) rule.fallback = read_attribute(attribute["default"]);
    for (const Json& choice : attribute.value("choices", Json::array())) {
      rule.choices.push_back(read_attribute(choice));
    }
  }
  return kind;
}

// A pass belongs to the target that its hook names, or else to all of its plugin's.
PluginPass read_pass(const Json& plugin, std::string name, const Json& hook) {
  const auto text = [&](const char* key, const char* otherwise) -> std::string {
    const Json value = hook.value(key, Json(otherwise));
    if (value.is_string()) return value;
    return value.dump();
  };
  PluginPass pass{std::move(name), text("stage", "optimized"), {}, plugin.at("ir")};
  for (const auto& [kind, target] : plugin.at("targets").items()) {
    if (!hook.contains("target")) pass.kinds.push_back(kind);
  }
  if (hook.contains("target")) pass.kinds.push_back(text("target", ""));
  return pass;
}

// The first of a name wins.
void add_pass(PluginPass pass, Environment& environment) {
  if (std::ranges::count(environment.passes, pass.name, &PluginPass::name) == 0) {
    environment.passes.push_back(std::move(pass));
  }
}

void add_plugin(const Json& plugin, Environment& environment) {
  const bool available = plugin.at("available");
  if (available) environment.plugin_folders.push_back(plugin.at("folder"));
  environment.files.push_back(plugin.at("folder").get<std::string>() + "/plugin.toml");
  for (const Json& library : plugin.at("libraries"))
    environment.files.push_back(library.at("path"));
  for (const auto& [kind, target] : plugin.at("targets").items()) {
    if (available) {
      environment.kinds.emplace(kind, read_kind(plugin, target));
    } else {
      environment.unavailable_kinds.insert({kind, {plugin.at("name"), plugin.at("reason")}});
    }
  }
  for (const auto& [format, import] : plugin.at("imports").items()) {
    for (const Json& extension : import.at("extensions")) {
      const auto [entry, is_new] = environment.formats.emplace(extension, format);
      if (!is_new && environment.why_unavailable("import." + entry->second)) entry->second = format;
    }
  }
  for (const auto& [name, hook] : plugin.at("hooks").items()) {
    if (!hook.at("available")) environment.unavailable_functions.emplace(name, hook.at("reason"));
    if (!available || !name.starts_with(kPassPrefix)) continue;
    add_pass(read_pass(plugin, name.substr(kPassPrefix.size()), hook), environment);
  }
}

}  // namespace

Environment::Environment(const abi::Context& source) : context(source) {
  const Json config = Json::parse(context.config());
  settings = SettingsReader(config).read();
  settings.threads = config.at("threads");
  data_folder = config.at("data_dir");
  config.at("files").get_to(files);
  const Json& found = config.at("untrusted");
  untrusted = {found.at("file"), found.at("reason"), found.at("lost_attributes")};
  Json::parse(context.functions()).get_to(functions);
  for (const Json& plugin : Json::parse(context.plugins())) add_plugin(plugin, *this);
  // A pass that the application registers has no manifest, and belongs to no target.
  for (const std::string& function : functions) {
    if (!function.starts_with(kPassPrefix)) continue;
    add_pass({function.substr(kPassPrefix.size()), "optimized"}, *this);
  }
}

std::optional<std::string> Environment::why_unavailable(const std::string& function) const {
  if (functions.contains(function)) return std::nullopt;
  if (unavailable_functions.contains(function)) return unavailable_functions.at(function);
  return fmt::format("no plugin provides {}", function);
}

std::string probe(const abi::Context& context, const wire::Target& target) {
  return Json::parse(context.probe(std::string(wire::encode(target).as_bytes()))).at("device");
}

}  // namespace tenon::driver
