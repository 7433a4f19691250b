#include "profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "terminal.h"
#include "timing.h"

namespace tenon::cli {
namespace {

void print_most_to_gain(const Json& steps) {
  constexpr size_t kListed = 8;
  std::vector<std::pair<double, size_t>> ranked;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (const double ms = steps[i].value("ms_to_gain", 0.0); ms > 0) ranked.emplace_back(ms, i);
  }
  if (ranked.empty()) return;
  std::ranges::sort(ranked, std::greater());
  ranked.resize(std::min(ranked.size(), kListed));
  print_line("\nMost left to gain, against the nearer peak:");
  Table table(">>><<");
  table.add({"Step", "To gain", "Time", "Kernel", "Node"});
  for (const auto& [ms, i] : ranked) {
    table.add({std::to_string(i), format_seconds(ms * 1e-3),
               format_seconds(steps[i].at("median_ms").get<double>() * 1e-3), steps[i].at("label"),
               steps[i].at("origin")});
  }
  table.print();
}

}  // namespace

Json profile(const std::function<std::string()>& run, size_t runs, const Json& peaks) {
  Json steps;
  std::vector<std::vector<double>> times;
  for (size_t round = 0; round < runs; ++round) {
    steps = parse_json(run());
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
    double nearest = 0;
    for (const auto& [rate, peak] : peaks.at(target.get<std::string>()).items()) {
      shares[rate] = ratio(step.at(rate), peak);
      nearest = std::max(nearest, shares[rate].get<double>());
    }
    step["ms_to_gain"] = medians[i] * 1e3 * std::max(1 - nearest, 0.0);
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
  print_most_to_gain(steps);
}

}  // namespace tenon::cli
