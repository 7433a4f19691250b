#include "tenon/sdk/frontend/recurrence.h"

#include "tenon/sdk/frontend/indexing.h"

namespace tenon::frontend {
namespace {

// A few steps are spelled out, which spares a loop its copies.
constexpr int64_t kMostUnrolledSteps = 8;

}  // namespace

RecurrenceOutputs run_recurrence(
    const Dim& steps, std::vector<Value> state, bool backward,
    const std::function<LoopPass(const Dim& time, const std::vector<Value>& state)>& step) {
  const auto pass = [&](const Dim& index, const std::vector<Value>& before) {
    return step(backward ? steps - 1 - index : index, before);
  };
  if (steps == 0) return {broadcast(state[0], Shape{0} + state[0].shape()), state};
  Value every;
  if (steps.is_constant() && steps.constant() <= kMostUnrolledSteps) {
    std::vector<Value> rows;
    for (int64_t i = 0; i < steps.constant(); ++i) {
      const LoopPass done = pass(i, state);
      state = done.next;
      rows.push_back(done.kept[0]);
    }
    every = stack(rows, 0);
  } else {
    const LoopResults loop = repeat(state[0].graph(), {.count = steps, .initial = state}, pass);
    state = loop.last;
    every = loop.stacked[0];
  }
  return {backward ? reversed(every, 0) : every, state};
}

}  // namespace tenon::frontend
