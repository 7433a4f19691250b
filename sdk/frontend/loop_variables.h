// Exporters carry a loop's weights and its counters from pass to pass like any other value.
#pragma once

#include "tenon/sdk/frontend/loops.h"

namespace tenon::frontend {

// Calls `add` with the loop, less the values that no pass changes, which its body then takes from
// outside. The body gets each counter as a dim, so that a condition such as `i < n` needs no data.
Data with_known_variables(const ModelLoop& loop, const std::function<Data(const ModelLoop&)>& add);

}  // namespace tenon::frontend
