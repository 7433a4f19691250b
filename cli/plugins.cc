#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "context.h"
#include "json.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

void print_plugin(const Json& plugin) {
  const auto text = [](const Json& object, const char* key) {
    return object.at(key).get<std::string>();
  };
  std::string title = text(plugin, "name");
  if (const std::string version = text(plugin, "version"); !version.empty()) title += " " + version;
  if (const std::string about = text(plugin, "description"); !about.empty()) title += ": " + about;
  print_line(title);

  Table table("<<", "  ");
  table.add({"folder", text(plugin, "folder")});
  for (const auto& target : plugin.at("targets").items()) table.add({"target", target.key()});
  for (const auto& format : plugin.at("imports").items()) {
    const std::vector<std::string> extensions = format.value().at("extensions");
    table.add({"imports", fmt::format("{}", fmt::join(extensions, ", "))});
  }
  if (!plugin.at("available")) {
    table.add({"unavailable", text(plugin, "reason")});
    return table.print();
  }
  for (const Json& library : plugin.at("libraries")) {
    if (library.at("present")) continue;
    const std::string package = text(library, "package");
    table.add({"missing", text(library, "path") + (package.empty() ? "" : "; install " + package)});
  }
  for (const auto& [name, hook] : plugin.at("hooks").items()) {
    const Json& libraries = plugin.at("libraries");
    const auto library = libraries.find(text(hook, "library"));
    const bool is_missing = library != libraries.end() && !library->at("present");
    if (hook.at("available") || is_missing) continue;
    table.add({"unavailable", fmt::format("{}: {}", name, text(hook, "reason"))});
  }
  table.print();
}

}  // namespace

void plugins_list_command(const Options& options) {
  const Json plugins = parse_json(open_context(options).plugins());
  if (options.json) return print_json(plugins);
  if (plugins.empty()) {
    return print_message("No plugin was found. Install one, or set TENON_PLUGIN_PATH.");
  }
  for (const Json& plugin : plugins) {
    if (&plugin != &plugins.front()) print_line();
    print_plugin(plugin);
  }
}

}  // namespace tenon::cli
