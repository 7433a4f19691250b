#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "array_file.h"
#include "command_line.h"
#include "commands.h"
#include "compile_request.h"
#include "compiler.h"
#include "context.h"
#include "files.h"
#include "tenon/quantize/quantizer.h"
#include "tenon/support/atomic_file.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

// A folder stands for the arrays in it.
std::vector<std::string> sample_paths(const std::vector<std::string>& given) {
  std::vector<std::string> paths;
  for (const std::string& path : given) {
    if (std::error_code absent; !std::filesystem::is_directory(path, absent)) {
      paths.push_back(path);
      continue;
    }
    std::set<std::string> inside;
    for (const std::filesystem::path& file : std::filesystem::directory_iterator(path)) {
      const bool is_hidden = file.filename().string().starts_with('.');
      if (!is_hidden && (file.extension() == ".npz" || file.extension() == ".npy"))
        inside.insert(file);
    }
    if (inside.empty()) fail("the folder '{}' holds no .npz or .npy file", path);
    paths.insert(paths.end(), inside.begin(), inside.end());
  }
  return paths;
}

quantize::Inputs read_sample(const std::string& path) {
  auto loaded = load_arrays(path);
  if (const auto* array = std::get_if<Array>(&loaded)) return {{"", to_tensor(*array)}};
  quantize::Inputs inputs;
  for (const auto& [name, array] : std::get<NamedArrays>(loaded))
    inputs[name == kPositionalKey ? "" : name] = to_tensor(array);
  return inputs;
}

void print_plan(const quantize::Plan& plan) {
  print_line(fmt::format("Calibrated on {}, and judged on {} more",
                         format_count(static_cast<int64_t>(plan.calibration_samples), "sample"),
                         plan.held_out_samples));
  const auto& [before, after] = std::pair(plan.before, plan.after);
  Table table("<>><");
  table.add({"", "Before", "After", ""});
  for (const auto& [output, error] : plan.errors)
    table.add({fmt::format("Error of '{}'", output), "0", fmt::format("{:.2g}", error), ""});
  if (before.seconds && after.seconds) {
    table.add({"Time", format_seconds(*before.seconds), format_seconds(*after.seconds),
               fmt::format("{:.2f} times the speed", *before.seconds / *after.seconds)});
  }
  table.add({"Size", format_bytes(before.artifact_bytes), format_bytes(after.artifact_bytes),
             fmt::format("{:.2f} times the size", static_cast<double>(after.artifact_bytes) /
                                                      static_cast<double>(before.artifact_bytes))});
  table.print();
}

recipe::Recipe calibrated_recipe(const abi::Context& context, const Options& options,
                                 UsedFiles& used) {
  const QuantizeFlags& flags = options.quantize;
  quantize::Request request{.weights = options.compile.weights,
                            .max_error = flags.max_error,
                            .ranges = quantize::parse_range_method(flags.ranges),
                            .prefers_size = flags.goal == "size",
                            .load_options = load_options(options.run),
                            .progress = show_progress_bar};
  for (const std::string& path : sample_paths(flags.samples)) {
    used.add_input(path);
    request.samples.push_back({fmt::format("'{}'", path), [path] { return read_sample(path); }});
  }
  used.add_input(options.compile.recipe);
  compiler::check_targets(context, {.tuning = options.compile.tuning, .weights = request.weights});
  if (!options.compile.recipe.empty()) request.pinned = recipe::read_recipe(options.compile.recipe);

  show_progress("reading the model...");
  const wire::Imported model = compiler::import_model(context, import_request(options));
  for (const std::string& file : model.files) used.add_input(file);
  quantize::Plan plan = quantize::plan(context, model, request);
  for (const std::string& warning : plan.warnings) print_warning(warning);
  print_plan(plan);
  return std::move(plan.recipe);
}

}  // namespace

void quantize_command(const Options& options) {
  const QuantizeFlags& flags = options.quantize;
  if (flags.samples.empty() && options.compile.weights.empty() && options.compile.recipe.empty()) {
    throw UsageError(
        "give --samples FILE... to calibrate on, or --weights int8, int4 or float16 to quantise "
        "only the weights");
  }
  compile_artifact(options, [&](const abi::Context& context, compiler::CompileOptions& how) {
    add_output(how.used_files, flags.saved_recipe, "recipe");
    if (!flags.samples.empty()) how.choices = calibrated_recipe(context, options, how.used_files);
  });
}

}  // namespace tenon::cli
