#include "files.h"

#include <filesystem>
#include <fstream>

#include "context.h"
#include "tenon/abi/artifact_format.h"
#include "tenon/abi/error.h"

namespace tenon::cli {

bool is_artifact(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) return false;
  std::ifstream file(path, std::ios::binary);
  std::array<char, artifact::kMagic.size()> start{};
  if (!file || file.read(start.data(), start.size()).bad()) {
    fail("cannot read '{}': {}", path, std::generic_category().message(errno));
  }
  return start == artifact::kMagic || path.ends_with(".tenon");
}

void require_model(const std::string& path) {
  if (is_artifact(path)) fail("'{}' is compiled already; pass the model that it came from", path);
}

UsedFiles used_files(const Options& options, const abi::Context& context) {
  UsedFiles used;
  used.add_input(options.file);
  for (const InputFile& input : options.run.inputs) used.add_input(input.path);
  for (const auto& [name, path] : options.compile.bindings) used.add_input(path);
  for (const std::string& path : config_files(context)) used.add_input(path);
  for (const std::string& path : plugin_files(context, PluginFiles::All)) used.add_input(path);
  add_output(used, options.report, "report");
  return used;
}

void add_output(UsedFiles& used, const std::string& path, const std::string& role) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  if (std::error_code ignored; !folder.empty() && !std::filesystem::is_directory(folder, ignored)) {
    fail("cannot write '{}': there is no folder '{}'", path, folder.string());
  }
  used.add_output(path, role);
}

}  // namespace tenon::cli
