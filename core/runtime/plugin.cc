#include "tenon/runtime/plugin.h"

#include <algorithm>
#include <charconv>

#include "tenon/abi/error.h"
#include "tenon/runtime/attributes.h"
#include "tenon/runtime/document.h"
#include "tenon/runtime/versions.h"
#include "tenon/support/paths.h"

namespace tenon::runtime {
namespace {

std::string required_text(const Document& manifest, const Pointer& where) {
  auto text = manifest.require(where, Type::String).get<std::string>();
  if (text.empty()) manifest.reject(where, "must not be empty");
  return text;
}

Json optional_text(const Document& manifest, const Pointer& where) {
  return manifest.value_or(where, Type::String, "");
}

// The first choice is the default.
Json one_of(const Document& manifest, const Pointer& where,
            std::initializer_list<std::string_view> choices) {
  Json text = manifest.value_or(where, Type::String, *choices.begin());
  if (std::ranges::count(choices, text.get<std::string>()) == 0) {
    manifest.reject(where, check_attribute({{"type", "string"}, {"choices", choices}}, text));
  }
  return text;
}

AbiVersion read_abi_version(const Document& manifest, const Pointer& where) {
  const std::string text = required_text(manifest, where);
  AbiVersion version;
  const char* end = text.data() + text.size();
  const char* dot = std::from_chars(text.data(), end, version.major).ptr;
  std::from_chars(dot == end ? end : dot + 1, end, version.minor);
  if (text != fmt::format("{}.{}", version.major, version.minor)) {
    manifest.reject(where, "must have the form \"1.0\", not " + to_text(text));
  }
  return version;
}

// The ABI comes first, since a manifest for another may differ in any other way.
void read_header(const Document& manifest, Plugin& plugin) {
  const Pointer header("/plugin");
  manifest.require(header, Type::Table);
  plugin.name = required_text(manifest, header / "name");
  plugin.abi = required_text(manifest, header / "abi");
  plugin.reason = check_abi_version(read_abi_version(manifest, header / "abi"));
  plugin.ir = manifest.require(header / "ir", Type::Integer);
  if (plugin.reason.empty()) plugin.reason = check_ir_version(plugin.ir);
  plugin.version = optional_text(manifest, header / "version");
  plugin.description = optional_text(manifest, header / "description");
}

void read_libraries(const Document& manifest, Plugin& plugin) {
  for (const Pointer& library : manifest.members(Pointer("/libraries"))) {
    manifest.require(library, Type::Table);
    const std::string file = required_text(manifest, library / "file");
    plugin.libraries.try_emplace(library.back(),
                                 is_absolute(file) ? file : plugin.folder + "/" + file,
                                 optional_text(manifest, library / "package"),
                                 optional_text(manifest, library / "architecture"));
  }
}

void read_hooks(const Document& manifest, Plugin& plugin) {
  std::map<std::string, std::string> why_missing;
  for (const auto& [role, library] : plugin.libraries) why_missing[role] = library.why_missing();
  for (const Pointer& entry : manifest.members(Pointer("/hooks"))) {
    Hook& hook = plugin.hooks[entry.back()];
    try {
      hook.details = manifest.require(entry, Type::Table);
      hook.role = required_text(manifest, entry / "library");
      hook.symbol = required_text(manifest, entry / "symbol");
      if (!why_missing.contains(hook.role)) {
        manifest.reject(entry / "library", "is '" + hook.role + "', which [libraries] lacks");
      }
      hook.reason = why_missing[hook.role];
    } catch (const Error& fault) {
      hook.reason = fault.what();
    }
  }
}

Json read_attribute(const Document& manifest, const Pointer& where) {
  const Json& written = manifest.require(where, Type::Table);
  manifest.require(where / "type", Type::String);
  Json schema;
  schema["type"] = one_of(manifest, where / "type", {"string", "int", "bool", "list"});
  schema["help"] = optional_text(manifest, where / "help");
  schema["when"] = one_of(manifest, where / "when", {"compile", "load"});
  schema["host"] = manifest.value_or(where / "host", Type::Boolean, false);
  if (written.contains("choices")) {
    schema["choices"] = manifest.require(where / "choices", Type::Array);
  }
  const bool is_path = manifest.value_or(where / "path", Type::Boolean, false);
  const bool is_text = schema["type"] == "string" || schema["type"] == "list";
  if (is_path && !is_text) manifest.reject(where / "path", "needs the type 'string' or 'list'");
  schema["path"] = is_path;
  if (is_path || !is_text || written.contains("choices") || written.contains("code")) {
    schema["code"] = is_path || manifest.value_or(where / "code", Type::Boolean, false);
  }
  if (written.contains("default")) {
    const std::string fault = check_attribute(schema, written["default"]);
    if (!fault.empty()) manifest.reject(where / "default", fault);
    schema["default"] = written["default"];
  }
  return schema;
}

Json read_target(const Document& manifest, const Pointer& where) {
  const Json& written = manifest.require(where, Type::Table);
  Json target;
  Json& schemas = target["attributes"] = Json::object();
  for (const Pointer& attribute : manifest.members(where / "attributes")) {
    schemas[attribute.back()] = read_attribute(manifest, attribute);
  }
  target["base"] = optional_text(manifest, where / "base");
  target["also"] = optional_text(manifest, where / "also");
  target["bytecode"] = manifest.value_or(where / "bytecode", Type::Boolean, false);
  const bool needs_device = written.contains("device") || target["base"] == "";
  target["device"] = needs_device ? required_text(manifest, where / "device") : "";
  for (const char* list : {"passes", "composites"}) {
    target[list] = manifest.value_or(where / list, Type::Strings, Json::array());
  }
  return target;
}

void read_manifest(const Document& manifest, Plugin& plugin) {
  read_header(manifest, plugin);
  read_libraries(manifest, plugin);
  read_hooks(manifest, plugin);
  for (const Pointer& target : manifest.members(Pointer("/target"))) {
    plugin.targets.emplace(target.back(), read_target(manifest, target));
  }
  for (const Pointer& format : manifest.members(Pointer("/import"))) {
    manifest.require(format, Type::Table);
    const Json& extensions = manifest.require(format / "extensions", Type::Strings);
    plugin.imports[format.back()]["extensions"] = extensions;
  }
}

void set_availability(Json& entry, const std::string& reason) {
  entry["available"] = reason.empty();
  entry["reason"] = reason;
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
    read_manifest(Document::read_toml_without_origins(folder + "/plugin.toml"), plugin);
    if (!plugin.reason.empty()) plugin.disable(plugin.reason);
  } catch (const Error& fault) {
    plugin.disable(fault.what());
  }
  return plugin;
}

Json describe(const Plugin& plugin) {
  Json entry{
      {"name", plugin.name},       {"version", plugin.version}, {"description", plugin.description},
      {"abi", plugin.abi},         {"ir", plugin.ir},           {"folder", plugin.folder},
      {"targets", plugin.targets}, {"imports", plugin.imports}, {"libraries", Json::object()},
      {"hooks", Json::object()}};
  set_availability(entry, plugin.reason);
  for (const auto& [role, library] : plugin.libraries) {
    entry["libraries"][role] = {{"path", library.path()},
                                {"package", library.package()},
                                {"present", library.why_missing().empty()},
                                {"loaded", library.is_loaded()}};
  }
  for (const auto& [name, hook] : plugin.hooks) {
    Json& details = entry["hooks"][name] = hook.details;
    details["library"] = hook.role;
    details["symbol"] = hook.symbol;
    set_availability(details, hook.reason);
  }
  return entry;
}

}  // namespace tenon::runtime
