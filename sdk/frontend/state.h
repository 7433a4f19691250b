// Turns pairs of a model's inputs and outputs into state that a session keeps.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tenon/ir/wire.h"

namespace tenon::frontend {

// Each pair names an input, and the output that it is in the next run. Both names may hold one `*`,
// which stands for the same text in each.
//
// The two have one type, or else the output is the input with more appended by a Concat: a cache.
// That gets a fixed capacity and is written in place, and the dim that gave its length becomes the
// state's.
void declare_state(wire::Imported& model,
                   const std::vector<std::pair<std::string, std::string>>& pairs);

// State starts as zeros. This adds a state that is false in a session's first run alone, so that a
// Select can give another state its initial value.
Value add_started_flag(Graph& graph, wire::State& state);

}  // namespace tenon::frontend
