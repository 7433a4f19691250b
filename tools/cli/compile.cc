#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iterator>

#include "commands.h"
#include "compile_request.h"
#include "context.h"
#include "files.h"
#include "tenon/support/atomic_file.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

// As GCC writes a path in a dependency file, which make and ninja both read.
std::string escape_for_make(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    if (c == ' ' || c == '\t' || c == '#') escaped += '\\';
    if (c == '$') escaped += '$';
    escaped += c;
  }
  return escaped;
}

std::string make_rule(const std::string& artifact, const std::vector<std::string>& sources) {
  std::string rule = escape_for_make(artifact) + ":";
  for (const std::string& source : sources) {
    rule += " \\\n  " + escape_for_make(std::filesystem::absolute(source).string());
  }
  return rule + "\n";
}

// A folder's name may end in a slash, and has no extension.
std::string artifact_name(std::filesystem::path model) {
  if (std::filesystem::is_directory(model)) return canonical(model).filename() += ".tenon";
  return model.filename().replace_extension(".tenon");
}

}  // namespace

void compile_artifact(const Options& options, const OptionsEdit& edit) {
  const auto start = std::chrono::steady_clock::now();
  require_model(options.file);
  const abi::Context context = open_context(options);
  const std::string artifact = options.output.value_or(artifact_name(options.file));

  UsedFiles used = used_files(options, context);
  add_output(used, artifact, "artifact");
  add_output(used, options.depfile, "depfile");

  compiler::CompileOptions how = compile_options(options, used);
  how.export_folder = options.export_folder;
  if (edit) edit(context, how);
  const compiler::Summary summary =
      compiler::compile_model(context, import_request(options), artifact, how);
  print_diagnostics(summary, options);
  if (!options.depfile.empty()) {
    std::vector<std::string> sources = summary.files;
    std::ranges::copy(config_files(context), std::back_inserter(sources));
    for (const auto& [name, path] : options.compile.bindings) sources.push_back(path);
    std::ranges::copy(plugin_files(context, PluginFiles::Opened), std::back_inserter(sources));
    write_file(options.depfile, make_rule(artifact, sources));
  }

  const std::string& recipe = options.quantize.saved_recipe;
  if (!recipe.empty()) write_file(recipe, recipe::to_toml(summary.layers));

  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (!summary.layers.empty()) print_line(compiler::layers_summary(summary.layers));
  print_lines(compiler::placement_summary(summary));
  if (!recipe.empty()) print_line("Wrote " + recipe);
  for (const std::string& path : summary.exported) print_line("Wrote " + path);
  if (!options.report.empty()) print_line("Wrote " + options.report);
  print_line(fmt::format("Wrote {} ({}) in {}", artifact, format_bytes(summary.artifact_bytes),
                         format_seconds(time.count())));
}

void compile_command(const Options& options) { compile_artifact(options, {}); }

}  // namespace tenon::cli
