#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "context.h"
#include "json.h"
#include "tenon/support/atomic_file.h"
#include "tenon/support/read_file.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

// The templates are working plugins of this name, which they spell so in identifiers.
constexpr std::string_view kTemplateName = "my-plugin";
constexpr std::string_view kTemplateIdentifier = "my_plugin";

void check_name(const std::string& name, const abi::Context& context) {
  constexpr size_t kLongestName = 64;
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto continues = [&](char c) {
    return is_letter(c) || (c >= '0' && c <= '9') || c == '-' || c == '_';
  };
  if (name.empty() || name.size() > kLongestName || !is_letter(name[0]) ||
      !std::ranges::all_of(name, continues)) {
    fail(
        "'{}' cannot name a plugin. Give a small letter, then up to {} small letters, digits, - "
        "and _; to choose the folder, use -o",
        name, kLongestName - 1);
  }
  if (name == TENON_HOST_DEVICE) fail("'{}' is the host's own device; choose another name", name);
  for (const Json& plugin : parse_json(context.plugins())) {
    if (plugin.at("name") != name && !plugin.at("targets").contains(name)) continue;
    print_warning(fmt::format("the plugin in {} has this name too, and one will hide the other",
                              plugin.at("folder").get<std::string>()));
  }
}

std::string with_name(std::string_view text, const std::string& name) {
  std::string identifier = name;
  std::ranges::replace(identifier, '-', '_');
  std::string result;
  while (!text.empty()) {
    const bool is_name = text.starts_with(kTemplateName);
    if (is_name || text.starts_with(kTemplateIdentifier)) {
      result += is_name ? name : identifier;
      text.remove_prefix(kTemplateName.size());
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace

void plugins_new_command(const Options& options) {
  const std::string& name = options.file;
  const abi::Context context = open_context(options);
  check_name(name, context);
  const std::string data_folder = parse_json(context.config()).at("data_dir");
  const fs::path source = fs::path(data_folder) / "templates" / options.plugin_kind;
  std::error_code error;
  const fs::directory_iterator files(source, error);
  if (error) {
    unavailable("cannot read the template {}: {}; reinstall Tenon", source.string(),
                error.message());
  }

  const fs::path folder = options.output.value_or(name);
  if (!fs::create_directories(folder, error) && !error && !fs::is_empty(folder, error)) {
    fail("the folder '{}' is not empty; name another with -o", folder.string());
  }
  if (error) fail("cannot create the folder '{}': {}", folder.string(), error.message());
  std::map<std::string, std::string> texts;
  for (const fs::path& file : files) texts[file.filename()] = with_name(read_to_end(file), name);
  write_files(folder, texts);
  print_lines(fmt::format(R"(Wrote the plugin {0} in {1}. In that folder:

  cmake -B build
  cmake --build build
  tenon plugins check build/plugins/{0}
  cmake --install build

To ship it, `pip wheel .` makes a wheel, and `cmake --build build --target package` a Debian package.)",
                          name, folder.string()));
}

}  // namespace tenon::cli
