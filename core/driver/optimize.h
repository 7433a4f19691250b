// The passes that run for a list of targets: Tenon's own, and those of plugins.
#pragma once

#include "tenon/driver/target.h"
#include "tenon/passes/runner.h"

namespace tenon::driver {

// `environment` must outlive the result.
PassOptions pass_options(const Environment& environment, const std::vector<Target>& targets);

// A named composite stays whole if one of the targets knows it. Any other is inlined first, so that
// the passes see through it. The result has no dead node.
Graph optimize(Graph graph, const std::vector<Target>& targets, const PassOptions& options);

}  // namespace tenon::driver
