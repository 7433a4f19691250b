#include "tenon/tune/measurement.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

namespace tenon::tuning {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

double speedup(const Turns& before, const Turns& after) {
  std::vector<double> ratios;
  ratios.reserve(before.size());
  for (size_t i = 0; i < before.size(); ++i) {
    ratios.push_back(after[i] > 0 ? before[i] / after[i] : 1);
  }
  return median(ratios);
}

// The sign test, in its normal approximation, on the hypothesis that the gain is just the margin.
// The margin covers what turns cannot: two copies of one program differ by where their memory lies.
bool beats(const Turns& challenger, const Turns& holder) {
  constexpr double kMargin = 1.02;
  constexpr double kDeviations = 2.58;
  double wins = 0;
  for (size_t i = 0; i < holder.size(); ++i) wins += challenger[i] * kMargin < holder[i] ? 1 : 0;
  const auto turns = static_cast<double>(holder.size());
  return wins - 0.5 >= (turns + (kDeviations * std::sqrt(turns))) / 2;
}

void take_turns(size_t count, size_t least_turns, double seconds,
                const std::function<void(size_t)>& run) {
  constexpr size_t kMostTurns = 200;
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 engine(count);
  for (size_t turn = 0; turn < kMostTurns; ++turn) {
    if (turn >= least_turns && std::chrono::steady_clock::now() >= end) break;
    std::ranges::shuffle(order, engine);
    for (const size_t number : order) run(number);
  }
}

std::map<Place, double> time_steps(const serve::Buffers& buffers, serve::Session& session) {
  std::map<Place, double> seconds;
  for (const nlohmann::json& step : nlohmann::json::parse(session.profile(buffers))) {
    const Place place =
        step.at("kind") == "launch" ? Place(step.at("target"), step.at("origin")) : Place();
    seconds[place] += step.at("nanoseconds").get<double>() * 1e-9;
  }
  return seconds;
}

std::optional<std::string> find_difference(const std::vector<Graph::Port>& outputs,
                                           const std::vector<Tensor>& expected,
                                           const std::vector<Tensor>& actual,
                                           const driver::Tolerance& tolerance) {
  for (size_t i = 0; i < expected.size(); ++i) {
    const driver::Comparison comparison =
        driver::compare(outputs[i].name, expected[i], actual[i], tolerance,
                        driver::typical_slack(expected[i], tolerance));
    if (comparison.mismatches == 0) continue;
    return fmt::format("in '{}', {}", comparison.name, describe_difference(comparison));
  }
  return std::nullopt;
}

}  // namespace tenon::tuning
