// The steps of a recurrent layer.
#pragma once

#include "tenon/sdk/frontend/control.h"

namespace tenon::frontend {

struct RecurrenceOutputs {
  // What each step keeps, in the order of time.
  Value every;
  std::vector<Value> last;
};

// `step` keeps one value, of the type of the first in the state.
RecurrenceOutputs run_recurrence(
    const Dim& steps, std::vector<Value> state, bool backward,
    const std::function<LoopPass(const Dim& time, const std::vector<Value>& state)>& step);

}  // namespace tenon::frontend
