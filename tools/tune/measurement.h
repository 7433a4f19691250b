// Times programs in turns, and tells a real difference from noise.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tenon/ir/graph.h"
#include "tenon/verify/comparison.h"
#include "tenon/verify/run_model.h"

namespace tenon::tuning {

// Seconds, one for each turn. What disturbs the machine for a while slows all runs of a turn alike,
// so programs are compared by the ratios within turns.
using Turns = std::vector<double>;

// With fewer, not even winning them all is evidence.
inline constexpr size_t kLeastTurns = 9;

double median(std::vector<double> values);
// The median of the ratios of `before` to `after`.
double speedup(const Turns& before, const Turns& after);
// Whether `challenger` is at least 2% faster in so many turns that chance would do as well less
// than once in 200 times.
bool beats(const Turns& challenger, const Turns& holder);

// Calls `run` with each number below `count`, in a new order for each turn, until there have been
// `least_turns` and about `seconds`.
void take_turns(size_t count, size_t least_turns, double seconds,
                const std::function<void(size_t)>& run);

// A step's target and its node. The executor's own steps, such as copies, have no target.
using Place = std::pair<std::string, std::string>;
// Runs once, and gives the seconds that were spent in each place.
std::map<Place, double> time_steps(const serve::Buffers& buffers, serve::Session& session);

// How the first output that differs does so.
std::optional<std::string> find_difference(const std::vector<Graph::Port>& outputs,
                                           const std::vector<Tensor>& expected,
                                           const std::vector<Tensor>& actual,
                                           const driver::Tolerance& tolerance);

}  // namespace tenon::tuning
