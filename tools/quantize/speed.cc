#include "tenon/quantize/speed.h"

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "tenon/abi/cancellation.h"
#include "tenon/verify/run_model.h"

namespace tenon::quantize {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Calls `measure` for the two trials in turns, each time after a run that warms the caches.
void take_turns(const Workbench& bench, std::array<Trial*, 2> trials, const auto& measure) {
  constexpr int kFewestTurns = 3;
  constexpr int kMostTurns = 25;
  constexpr double kSeconds = 1;
  const serve::Buffers buffers = trials[0]->session.make_buffers(
      driver::to_arrays(bench.samples.read(bench.samples.held_out().front())));
  const Clock::time_point start = Clock::now();
  for (int turn = 0; turn < kMostTurns && (turn < kFewestTurns || seconds_since(start) < kSeconds);
       ++turn) {
    for (size_t side = 0; side < trials.size(); ++side) {
      check_cancellation();
      trials[side]->session.run(buffers);
      measure(side, buffers, trials[side]->session);
    }
  }
}

}  // namespace

std::vector<bool> find_slower_layers(const Workbench& bench, Trial& exact, Trial& quantized) {
  // Smaller losses are noise, or are won back by neighbours that then read and write bytes.
  constexpr double kLeastRatio = 1.15;
  constexpr double kLeastShareOfRun = 0.005;
  constexpr double kLeastNanoseconds = 5000;
  // By origin, the least over the turns.
  std::array<std::map<std::string, double>, 2> times;
  take_turns(bench, {&exact, &quantized}, [&](size_t side, auto& buffers, serve::Session& session) {
    std::map<std::string, double> own;
    for (const nlohmann::json& step : nlohmann::json::parse(session.profile(buffers)))
      own[step.at("origin")] += step.at("nanoseconds").get<double>();
    for (const auto& [origin, time] : own) {
      double& least = times[side].try_emplace(origin, time).first->second;
      least = std::min(least, time);
    }
  });
  // Merged layers run under the name of one of them, so the readers of an input count together.
  std::map<NodeId, std::set<std::string>> readers;
  for (const recipe::Layer& layer : bench.layers)
    readers[bench.graph[layer.node].operands[0]].insert(bench.graph[layer.node].origin);
  double total = 0;
  for (const auto& [origin, time] : times[0]) total += time;

  std::vector<bool> is_slower;
  for (const recipe::Layer& layer : bench.layers) {
    double before = 0;
    double after = 0;
    for (const std::string& origin : readers[bench.graph[layer.node].operands[0]]) {
      before += times[0][origin];
      after += times[1][origin];
    }
    is_slower.push_back(layer.kind != recipe::Layer::Kind::Table && before > 0 &&
                        after > kLeastRatio * before &&
                        after - before > std::max(kLeastShareOfRun * total, kLeastNanoseconds));
  }
  return is_slower;
}

std::array<double, 2> time_both(const Workbench& bench, Trial& first, Trial& second) {
  std::array<std::vector<double>, 2> times;
  take_turns(bench, {&first, &second}, [&](size_t side, auto& buffers, serve::Session& session) {
    times[side].push_back(session.time(buffers));
  });
  for (std::vector<double>& each : times) std::ranges::sort(each);
  return {times[0][times[0].size() / 2], times[1][times[1].size() / 2]};
}

}  // namespace tenon::quantize
