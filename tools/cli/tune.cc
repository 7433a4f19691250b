#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "commands.h"
#include "compile_request.h"
#include "compiler.h"
#include "context.h"
#include "files.h"
#include "tenon/tune/tuner.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

volatile std::sig_atomic_t caught_signal = 0;

// A signal that the caller ignores, as nohup does, stays ignored.
void catch_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto earlier = std::signal(number, [](int caught) { caught_signal = caught; });
    if (earlier == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

tuning::Result search_for_records(Options options) {
  // Candidates are compiled once and never again, so the user's cache should not keep them.
  options.uses_caches = false;
  const abi::Context context = open_context(options);
  const std::string file = options.output.value();
  UsedFiles used = used_files(options, context);
  add_output(used, file, "tuning file");
  // The output itself may be the file to start from.
  if (std::error_code absent; !std::filesystem::equivalent(file, options.compile.tuning, absent)) {
    used.add_input(options.compile.tuning);
  }

  const NamedArrays inputs =
      options.run.inputs.empty() ? NamedArrays() : load_model_inputs(context, options);
  tuning::Request request{.model = import_request(options, inputs),
                          .compile = compile_options(options, used),
                          .variant = options.run.variant,
                          .devices = options.run.devices,
                          .file = file,
                          .budget = tuning::Seconds(options.tune.budget),
                          .timeout = tuning::Seconds(options.tune.timeout)};
  request.tolerance.relative = options.relative_tolerance.value_or(request.tolerance.relative);
  return tuning::tune(context, request, {show_progress, print_message, print_warning, [] {
                                           return caught_signal != 0;
                                         }});
}

void print_problems(const std::vector<tuning::ProblemResult>& problems) {
  Table table(">>><<");
  table.add({"Share", "Tried", "Speedup", "Target", "Problem"});
  for (const tuning::ProblemResult& problem : problems) {
    table.add({fmt::format("{:.1f}%", problem.share * 100),
               fmt::format("{} of {}", problem.tried, problem.candidates),
               problem.speedup ? fmt::format("{:.2f}", *problem.speedup) : "-", problem.target,
               problem.name});
  }
  table.print();
  print_line();
}

void print_tuning(const tuning::Result& result, const std::string& file) {
  if (result.problems.empty()) {
    return print_line("No kernel of this model has parameters to tune on these targets.");
  }
  print_problems(result.problems);
  if (result.times) {
    print_line(fmt::format("The model takes {} tuned, and {} untuned",
                           format_seconds(result.times->tuned.count()),
                           format_seconds(result.times->untuned.count())));
  }
  const int64_t records = std::ranges::count_if(
      result.problems, [](const auto& problem) { return problem.speedup.has_value(); });
  print_line(fmt::format("Tried {}; {} has {} for this model",
                         format_count(static_cast<int64_t>(result.tried), "candidate"), file,
                         format_count(records, "record")));
  const bool is_finished = std::ranges::all_of(
      result.problems, [](const auto& problem) { return problem.tried == problem.candidates; });
  if (is_finished) return;
  print_line(result.tried == 0 && caught_signal == 0 ? "To try any, raise --budget"
                                                     : "Run the same command to go on from here");
}

}  // namespace

void tune_command(const Options& options) {
  require_model(options.file);
  catch_interruptions();
  const tuning::Result result = search_for_records(options);
  print_diagnostics(result.summary, options);
  if (caught_signal == 0 || !result.problems.empty()) print_tuning(result, options.output.value());
  if (caught_signal == 0) return;
  // A shell stops its script only if the command dies of the signal.
  std::fflush(stdout);
  std::signal(caught_signal, SIG_DFL);
  std::raise(caught_signal);
}

}  // namespace tenon::cli
