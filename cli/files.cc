#include "files.h"

#include <filesystem>
#include <fstream>

#include "tenon/abi/artifact_format.h"
#include "tenon/abi/error.h"

namespace tenon::cli {

bool is_artifact(const std::string& path) {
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

std::vector<std::string> named_sources(const Options& options) {
  std::vector<std::string> sources{options.file};
  if (options.config) sources.push_back(*options.config);
  if (!options.compile.tuning.empty()) sources.push_back(options.compile.tuning);
  for (const InputFile& input : options.run.inputs) sources.push_back(input.path);
  for (const auto& [name, path] : options.compile.bindings) sources.push_back(path);
  return sources;
}

void check_output(const std::string& output, const std::vector<std::string>& sources) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path folder = fs::path(output).parent_path();
  if (!folder.empty() && !fs::is_directory(folder, ignored)) {
    fail("cannot write '{}': there is no folder '{}'", output, folder.string());
  }
  for (const std::string& source : sources) {
    if (output != source && !fs::equivalent(output, source, ignored)) continue;
    fail("writing '{}' would replace a file that this command uses; choose another name", output);
  }
}

}  // namespace tenon::cli
