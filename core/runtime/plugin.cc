#include "tenon/runtime/plugin.h"

#include <algorithm>
#include <charconv>

#include "tenon/abi/error.h"
#include "tenon/runtime/attributes.h"
#include "tenon/runtime/toml_file.h"
#include "tenon/runtime/versions.h"

namespace tenon::runtime {
namespace {

std::string required_text(const Field& field) {
  const std::string_view text = field.require(Type::String).text_or("");
  if (text.empty()) field.reject("must not be empty");
  return std::string(text);
}

// The first choice is the default.
std::string_view one_of(const Field& field, std::initializer_list<std::string_view> choices) {
  const std::string_view text = field.text_or(*choices.begin());
  if (std::ranges::count(choices, text) == 0) {
    const Json names = std::vector<std::string>(choices.begin(), choices.end());
    field.reject(check_attribute({{"type", "string"}, {"choices", names}}, text));
  }
  return text;
}

AbiVersion read_abi_version(const Field& field, const std::string& text) {
  AbiVersion version;
  const char* end = text.data() + text.size();
  const char* dot = std::from_chars(text.data(), end, version.major).ptr;
  std::from_chars(dot == end ? end : dot + 1, end, version.minor);
  if (text != fmt::format("{}.{}", version.major, version.minor)) {
    field.reject("must have the form \"1.0\", not " + to_text(text));
  }
  return version;
}

// The ABI comes first, since a manifest for another may differ in any other way.
void read_header(const Field& header, Plugin& plugin) {
  header.require(Type::Table);
  plugin.name = required_text(header["name"]);
  plugin.abi = required_text(header["abi"]);
  plugin.reason = check_abi_version(read_abi_version(header["abi"], plugin.abi));
  plugin.ir = header["ir"].integer();
  if (plugin.reason.empty()) plugin.reason = check_ir_version(plugin.ir);
  plugin.version = header["version"].text_or("");
  plugin.description = header["description"].text_or("");
}

void read_libraries(const Field& libraries, Plugin& plugin) {
  for (const Field& library : libraries.members()) {
    const std::string file = required_text(library["file"]);
    plugin.libraries.try_emplace(std::string(library.key()),
                                 file.starts_with('/') ? file : plugin.folder + "/" + file,
                                 std::string(library["package"].text_or("")),
                                 std::string(library["architecture"].text_or("")));
  }
}

void read_hooks(const Field& hooks, Plugin& plugin) {
  std::map<std::string, std::string> why_missing;
  for (const auto& [role, library] : plugin.libraries) why_missing[role] = library.why_missing();
  for (const Field& entry : hooks.members()) {
    Hook& hook = plugin.hooks[std::string(entry.key())];
    try {
      for (const Field& detail : entry.members()) {
        constexpr std::array<std::string_view, 4> kOwn{"library", "symbol", "available", "reason"};
        if (std::ranges::count(kOwn, detail.key()) != 0) continue;
        hook.details.add(detail.key(), to_text(detail.json()));
      }
      hook.role = required_text(entry["library"]);
      hook.symbol = required_text(entry["symbol"]);
      if (!why_missing.contains(hook.role)) {
        entry["library"].reject("is '" + hook.role + "', which [libraries] lacks");
      }
      hook.reason = why_missing[hook.role];
    } catch (const Error& fault) {
      hook.reason = fault.what();
    }
  }
}

std::string read_attribute(const Field& attribute) {
  const std::string_view type =
      one_of(attribute["type"].require(Type::String), {"string", "int", "bool", "list"});
  ObjectText schema;
  schema.add_string("type", type)
      .add_string("help", attribute["help"].text_or(""))
      .add_string("when", one_of(attribute["when"], {"compile", "load"}))
      .add_flag("host", attribute["host"].flag_or(false));

  const Field choices = attribute["choices"];
  if (choices.is_present()) schema.add("choices", to_text(choices.require(Type::Array).json()));
  const bool is_path = attribute["path"].flag_or(false);
  const bool is_text = type == "string" || type == "list";
  if (is_path && !is_text) attribute["path"].reject("needs the type 'string' or 'list'");
  schema.add_flag("path", is_path);
  if (is_path || !is_text || choices.is_present() || attribute["code"].is_present()) {
    schema.add_flag("code", is_path || attribute["code"].flag_or(false));
  }
  if (const Field fallback = attribute["default"]; fallback.is_present()) {
    Json rule;
    rule["type"] = type;
    if (choices.is_present()) rule["choices"] = choices.json();
    const Json value = fallback.json();
    const std::string fault = check_attribute(rule, value);
    if (!fault.empty()) fallback.reject(fault);
    schema.add("default", to_text(value));
  }
  return schema.text();
}

std::string read_target(const Field& target) {
  ObjectText schemas;
  const Field attributes = target["attributes"];
  for (const Field& attribute : attributes.members()) {
    schemas.add(attribute.key(), read_attribute(attribute));
  }
  const Field passes = target["passes"];
  return ObjectText()
      .add_string("device", required_text(target["device"]))
      .add("passes", passes.is_present() ? to_text(passes.require(Type::Strings).json()) : "[]")
      .add("attributes", schemas.text())
      .text();
}

void read_manifest(const Field& manifest, Plugin& plugin) {
  read_header(manifest["plugin"], plugin);
  read_libraries(manifest["libraries"], plugin);
  read_hooks(manifest["hooks"], plugin);
  const Field targets = manifest["target"];
  for (const Field& target : targets.members()) {
    plugin.targets.emplace(target.key(), read_target(target));
  }
  const Field formats = manifest["import"];
  for (const Field& format : formats.members()) {
    const std::string extensions = to_text(format["extensions"].require(Type::Strings).json());
    plugin.imports.add(format.key(), ObjectText().add("extensions", extensions).text());
  }
}

ObjectText& add_availability(ObjectText& entry, const std::string& reason) {
  return entry.add_flag("available", reason.empty()).add_string("reason", reason);
}

}  // namespace

void Plugin::disable(const std::string& why) {
  if (reason.empty()) reason = why;
  for (auto& [hook_name, hook] : hooks) {
    hook.reason = fmt::format("the plugin '{}' is not available: {}", name, reason);
  }
}

Plugin read_plugin(const std::string& folder) {
  Plugin plugin{.name = folder.substr(folder.rfind('/') + 1), .folder = folder};
  try {
    const TomlFile manifest(folder + "/plugin.toml");
    read_manifest(Field(manifest), plugin);
    if (!plugin.reason.empty()) plugin.disable(plugin.reason);
  } catch (const Error& fault) {
    plugin.disable(fault.what());
  }
  return plugin;
}

std::string describe(const Plugin& plugin) {
  ObjectText libraries;
  for (const auto& [role, library] : plugin.libraries) {
    libraries.add(role, ObjectText()
                            .add_string("path", library.path())
                            .add_string("package", library.package())
                            .add_flag("present", library.why_missing().empty())
                            .add_flag("loaded", library.is_loaded())
                            .text());
  }
  ObjectText hooks;
  for (const auto& [name, hook] : plugin.hooks) {
    ObjectText entry = hook.details;
    entry.add_string("library", hook.role).add_string("symbol", hook.symbol);
    hooks.add(name, add_availability(entry, hook.reason).text());
  }
  ObjectText targets;
  for (const auto& [kind, declaration] : plugin.targets) targets.add(kind, declaration);

  ObjectText entry;
  entry.add_string("name", plugin.name)
      .add_string("version", plugin.version)
      .add_string("description", plugin.description)
      .add_string("abi", plugin.abi)
      .add("ir", std::to_string(plugin.ir))
      .add_string("folder", plugin.folder);
  return add_availability(entry, plugin.reason)
      .add("libraries", libraries.text())
      .add("hooks", hooks.text())
      .add("targets", targets.text())
      .add("imports", plugin.imports.text())
      .text();
}

}  // namespace tenon::runtime
