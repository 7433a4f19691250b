#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <ranges>

#include "commands.h"
#include "compile_request.h"
#include "context.h"
#include "files.h"
#include "json.h"
#include "junit.h"
#include "tenon/support/atomic_file.h"
#include "tenon/support/suggest.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;
using conformance::CaseResult;
using conformance::Verdict;

struct FoundPlugin {
  abi::Context context;
  Json listing;
};

FoundPlugin find_in_folder(Options options) {
  const fs::path folder = options.file;
  if (std::error_code error; !fs::exists(folder / "plugin.toml", error)) {
    fail("'{}' holds no plugin.toml; name the built plugin's folder, such as build/plugins/NAME",
         options.file);
  }
  options.plugin_folder = fs::canonical(folder);
  const abi::Context context = open_context(options);
  for (const Json& plugin : parse_json(context.plugins())) {
    if (fs::equivalent(plugin.at("folder").get<std::string>(), folder)) return {context, plugin};
  }
  fail("Tenon does not look for plugins in '{}'", options.file);
}

// The name of an installed plugin wins over a folder in the working directory.
FoundPlugin find_plugin(const Options& options) {
  const std::string& name = options.file;
  if (name.find('/') != std::string::npos) return find_in_folder(options);
  abi::Context context = open_context(options);
  std::optional<Json> found;
  std::vector<std::string> names;
  for (const Json& plugin : parse_json(context.plugins())) {
    names.push_back(plugin.at("name"));
    if (names.back() == name && (!found || plugin.at("available") == true)) found = plugin;
  }
  if (found) return {context, *found};
  context.set_far_side(nullptr);
  if (std::error_code error; fs::is_directory(name, error)) return find_in_folder(options);
  unavailable("there is no plugin or folder named '{}'{}\n`tenon plugins list` shows the plugins",
              name, did_you_mean(name, names));
}

conformance::SampleModel sample_model(const abi::Context& context, const std::string& path,
                                      UsedFiles& used) {
  require_model(path);
  Options options{.file = path};
  const fs::path inputs = fs::path(path).replace_extension(".inputs.npz");
  if (std::error_code absent; fs::exists(inputs, absent)) options.run.inputs = {{.path = inputs}};
  used.add_input(path);
  used.add_input(inputs);
  return {fs::path(path).filename(),
          [context, options] { return request_with_inputs(context, options); }};
}

// Only the importer knows a model's other files, and it must not run in this process. If it fails,
// the model's case says why.
void add_weights(const abi::Context& context, const conformance::SampleModel& model,
                 std::chrono::duration<double> timeout, UsedFiles& used) {
  const auto list_files = [&](const serve::Announce&) -> serve::Outcome {
    return {Verdict::Passed, to_text(Json(compiler::import_model(context, model.request()).files))};
  };
  const serve::Outcome outcome = serve::run_isolated(context, list_files, timeout);
  if (outcome.verdict != Verdict::Passed) return;
  for (const Json& file : parse_json(outcome.message)) used.add_input(file);
}

void print_case(const CaseResult& result) {
  const auto& [verdict, message, data, printed, timed_out] = result.outcome;
  if (verdict != Verdict::Failed) {
    print_line(fmt::format("{}  {}{}", verdict == Verdict::Passed ? "ok  " : "skip", result.name,
                           message.empty() ? "" : " (" + message + ")"));
    return;
  }
  print_line("FAIL  " + result.name);
  const std::string details = message + '\n' + printed;
  for (const auto line : std::views::split(details, '\n')) {
    if (!line.empty()) print_line("        " + std::string(line.begin(), line.end()));
  }
}

}  // namespace

void plugins_check_command(const Options& options) {
  const CheckFlags& flags = options.check;
  const auto [context, plugin] = find_plugin(options);
  const std::string name = plugin.at("name");
  UsedFiles used = used_files(options, context);
  add_output(used, flags.junit, "JUnit file");
  conformance::Request request{.folder = plugin.at("folder"),
                               .targets = flags.targets,
                               .only = flags.only,
                               .quick = flags.quick,
                               .timeout = std::chrono::duration<double>(flags.timeout),
                               .tolerance = options.relative_tolerance};
  for (const std::string& path : flags.models) {
    request.models.push_back(sample_model(context, path, used));
    if (!flags.junit.empty()) add_weights(context, request.models.back(), request.timeout, used);
  }
  print_line(fmt::format("Checking {} in {}", name, request.folder));
  const std::vector<CaseResult> results = conformance::check_plugin(context, request, print_case);
  if (!flags.junit.empty()) write_file(flags.junit, to_junit(name, results));

  const auto count = [&](Verdict verdict) {
    return std::ranges::count_if(
        results, [&](const CaseResult& result) { return result.outcome.verdict == verdict; });
  };
  print_line(fmt::format("{} passed, {} failed, {} skipped", count(Verdict::Passed),
                         count(Verdict::Failed),
                         count(Verdict::Skipped) + count(Verdict::Unavailable)));
  std::fflush(stdout);
  if (count(Verdict::Failed) > 0) {
    fail("the plugin {} failed {}", name, format_count(count(Verdict::Failed), "case"));
  }
  for (const CaseResult& result : results) {
    if (result.outcome.verdict != Verdict::Unavailable) continue;
    unavailable("nothing failed, but this machine cannot check all of {}: {}", name,
                result.outcome.message);
  }
}

}  // namespace tenon::cli
