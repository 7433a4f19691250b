#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "array_summary.h"
#include "commands.h"
#include "json.h"
#include "peaks.h"
#include "runner.h"
#include "tenon/report/page.h"
#include "terminal.h"
#include "timing.h"

namespace tenon::cli {
namespace {

constexpr Effort kWarmUp{.least_runs = 1, .seconds = 0.1};
constexpr Effort kDefaultEffort{.least_runs = 5, .seconds = 1};
// A profile takes longer to read than a small model takes to run.
constexpr size_t kMostProfiledRuns = 25;

// The steps of tenon_session_profile, each with its median time over the runs, and its rates.
Json profile(Runner& runner, size_t runs, const Json& peaks) {
  Json steps;
  std::vector<std::vector<double>> times;
  for (size_t run = 0; run < runs; ++run) {
    steps = parse_json(runner.profile());
    times.resize(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) {
      times[i].push_back(steps[i].at("nanoseconds").get<double>() * 1e-9);
    }
  }
  std::vector<double> medians;
  double total = 0;
  for (auto& samples : times) total += medians.emplace_back(Times(std::move(samples)).median());
  const auto ratio = [](double amount, double seconds) {
    return seconds > 0 ? amount / seconds : 0;
  };
  for (size_t i = 0; i < steps.size(); ++i) {
    Json& step = steps[i];
    step.erase("nanoseconds");
    step["median_ms"] = medians[i] * 1e3;
    step["share"] = ratio(medians[i], total);
    step["gflop_per_s"] = ratio(step.at("flops").get<double>() * 1e-9, medians[i]);
    step["gb_per_s"] = ratio(step.at("bytes").get<double>() * 1e-9, medians[i]);
    const Json& target = step.at("target");
    if (target.is_null() || !peaks.contains(target)) continue;
    Json shares = Json::object();
    for (const auto& [rate, peak] : peaks.at(target.get<std::string>()).items()) {
      shares[rate] = ratio(step.at(rate), peak);
    }
    step["share_of_peak"] = std::move(shares);
  }
  return steps;
}

void print_profile(const Json& steps, const Json& peaks) {
  Table table(">>>>>>><<<");
  table.add({"Step", "Time", "Share", "GFLOP/s", "Of peak", "GB/s", "Of peak", "Target", "Kernel",
             "Node"});
  for (size_t i = 0; i < steps.size(); ++i) {
    const Json& step = steps[i];
    const auto rate = [&](const char* key) {
      const double value = step.at(key);
      return value > 0 ? fmt::format("{:.1f}", value) : "-";
    };
    const auto of_peak = [&](const char* key) {
      const double share =
          step.contains("share_of_peak") ? step["share_of_peak"][key].get<double>() : 0;
      return share > 0 ? fmt::format("{:.0f}%", share * 100) : "-";
    };
    table.add({std::to_string(i), format_seconds(step.at("median_ms").get<double>() * 1e-3),
               fmt::format("{:.1f}%", step.at("share").get<double>() * 100), rate("gflop_per_s"),
               of_peak("gflop_per_s"), rate("gb_per_s"), of_peak("gb_per_s"),
               step.at("target").is_null() ? "host" : step.at("target"), step.at("label"),
               step.at("origin")});
  }
  table.print();
  for (const auto& [target, peak] : peaks.items()) {
    print_line(fmt::format(
        "Measured peak of {}: {:.1f} GFLOP/s in float32, {:.1f} GB/s from memory", target,
        peak.at("gflop_per_s").get<double>(), peak.at("gb_per_s").get<double>()));
  }
}

Json to_json(const Times& times, const Json& program, const NamedArrays& inputs) {
  Json shapes = Json::object();
  for (const auto& [name, array] : inputs) shapes[name] = array.shape();
  return {{"median_ms", times.median() * 1e3},   {"min_ms", times.quantile(0) * 1e3},
          {"p10_ms", times.quantile(0.1) * 1e3}, {"p90_ms", times.quantile(0.9) * 1e3},
          {"max_ms", times.quantile(1) * 1e3},   {"runs", times.count()},
          {"threads", program.at("threads")},    {"variant", program.at("variant")},
          {"devices", program.at("devices")},    {"input_shapes", shapes}};
}

void print_times(const Times& times, const Json& program, const NamedArrays& inputs, bool made_up) {
  const auto at = [&](double share) { return format_seconds(times.quantile(share)); };
  Table table("<<");
  for (const auto& [name, array] : inputs) {
    table.add({"Input",
               fmt::format("{}: {}{}", name, describe_type(array), made_up ? " (made up)" : "")});
  }
  for (const auto& device : program.at("devices").items()) {
    table.add({"Target", fmt::format("{} on {}", device.key(), device.value().get<std::string>())});
  }
  table.add({"Runs", fmt::format("{}, on {}", times.count(),
                                 format_count(program.at("threads"), "thread"))});
  table.add({"Spread", fmt::format("{} to {} for 80% of runs; fastest {}, slowest {}", at(0.1),
                                   at(0.9), at(0), at(1))});
  table.add({"Median", at(0.5)});
  table.print();
}

}  // namespace

void bench_command(const Options& options) {
  Runner runner(options, AbsentInputs::MakeUp);
  const auto run = [&] { runner.run(); };
  show_progress("timing...");
  measure(run, kWarmUp);
  const Times times =
      measure(run, options.repeat ? Effort{.least_runs = *options.repeat} : kDefaultEffort);
  const Json program = parse_json(runner.description());
  Json peaks;
  Json steps;
  if (options.profile) {
    peaks = measure_peaks(runner.context(), program);
    run();  // Measuring has emptied the caches.
    steps = profile(runner, std::min(times.count(), kMostProfiledRuns), peaks);
  }
  show_progress("");

  Json result = to_json(times, program, runner.inputs());
  if (options.profile) result["profile"] = steps;
  if (!peaks.empty()) result["peaks"] = peaks;
  if (!options.report.empty()) {
    AtomicFile page(options.report);
    report::write_page({options.file, runner.description(), runner.explanation(), to_text(result)},
                       page);
  }
  if (options.json) return print_json(result);
  if (options.profile) {
    print_profile(steps, peaks);
    print_line();
  }
  print_times(times, program, runner.inputs(), options.run.inputs.empty());
}

}  // namespace tenon::cli
