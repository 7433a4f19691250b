#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "context.h"
#include "json.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

// What is shown of a plugin in the JSON of tenon_context_plugins.
struct ListedPlugin {
  using Texts = std::map<std::string, std::string>;

  Texts own;
  std::vector<std::string> targets;
  std::map<std::string, std::vector<std::string>> extensions;
  // By role, and by name.
  std::map<std::string, Texts> missing_libraries;
  std::map<std::string, Texts> unavailable_hooks;
};

// Reads the JSON as a stream. With hundreds of plugins, making and freeing a tree of all that is
// not shown would take a quarter of the command's time.
class ListingReader final : public nlohmann::json_sax<Json> {
 public:
  std::vector<ListedPlugin> read(const std::string& text) && {
    Json::sax_parse(text, this);
    return std::move(plugins_);
  }

  bool start_object(size_t) override {
    if (keys_.empty()) plugins_.emplace_back();
    keys_.emplace_back();
    return true;
  }
  bool key(std::string& name) override {
    keys_.back() = name;
    if (is_in("targets", 2)) plugins_.back().targets.push_back(name);
    if (is_in("imports", 2)) plugins_.back().extensions[name];
    return true;
  }
  bool string(std::string& text) override {
    if (keys_.size() == 1) plugins_.back().own[keys_[0]] = text;
    if (is_in("imports", 3)) plugins_.back().extensions[keys_[1]].push_back(text);
    if (is_in("libraries", 3) || is_in("hooks", 3)) entry_[keys_[2]] = text;
    return true;
  }
  bool boolean(bool value) override {
    if ((is_in("libraries", 3) && keys_[2] == "present") ||
        (is_in("hooks", 3) && keys_[2] == "available")) {
      entry_works_ = value;
    }
    return true;
  }
  bool end_object() override {
    keys_.pop_back();
    if (entry_works_) return true;
    if (is_in("libraries", 2)) plugins_.back().missing_libraries[keys_[1]] = entry_;
    if (is_in("hooks", 2)) plugins_.back().unavailable_hooks[keys_[1]] = entry_;
    return true;
  }
  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    bug("the list of plugins is not JSON: {}", error.what());
  }

  bool start_array(size_t) override { return true; }
  bool end_array() override { return true; }
  bool null() override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool binary(binary_t&) override { return true; }

 private:
  bool is_in(std::string_view section, size_t depth) const {
    return keys_.size() == depth && keys_[0] == section;
  }

  std::vector<ListedPlugin> plugins_;
  // From the plugin down to the value being read.
  std::vector<std::string> keys_;
  // The library or hook being read.
  ListedPlugin::Texts entry_;
  bool entry_works_ = true;
};

void print_plugin(const ListedPlugin& plugin) {
  std::string title = plugin.own.at("name");
  if (const std::string& version = plugin.own.at("version"); !version.empty())
    title += " " + version;
  if (const std::string& about = plugin.own.at("description"); !about.empty())
    title += ": " + about;
  print_line(title);

  Table table("<<", "  ");
  table.add({"folder", plugin.own.at("folder")});
  for (const std::string& target : plugin.targets) table.add({"target", target});
  for (const auto& [format, extensions] : plugin.extensions) {
    table.add({"imports", fmt::format("{}", fmt::join(extensions, ", "))});
  }
  if (const std::string& reason = plugin.own.at("reason"); !reason.empty()) {
    table.add({"unavailable", reason});
    return table.print();
  }
  for (const auto& [role, library] : plugin.missing_libraries) {
    const std::string& package = library.at("package");
    table.add({"missing", library.at("path") + (package.empty() ? "" : "; install " + package)});
  }
  for (const auto& [name, hook] : plugin.unavailable_hooks) {
    if (plugin.missing_libraries.contains(hook.at("library"))) continue;
    table.add({"unavailable", fmt::format("{}: {}", name, hook.at("reason"))});
  }
  table.print();
}

}  // namespace

void plugins_list_command(const Options& options) {
  const std::string text = open_context(options).plugins();
  if (options.json) return print_json(parse_json(text));
  const std::vector<ListedPlugin> plugins = ListingReader().read(text);
  if (plugins.empty()) {
    return print_message("No plugin was found. Install one, or set TENON_PLUGIN_PATH.");
  }
  for (const ListedPlugin& plugin : plugins) {
    if (&plugin != &plugins.front()) print_line();
    print_plugin(plugin);
  }
}

}  // namespace tenon::cli
