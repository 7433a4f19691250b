// Keeps a model running when the files that define its kernels' external functions are not trusted.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "tenon/compile/summary.h"

namespace tenon::compiler {

// Each kernel that calls a function, and that none of `targets` takes, loses its schedule and is
// computed by its definition. The functions' names are added to `missing`.
Graph without_missing_functions(const Graph& graph, const Environment& environment,
                                const std::vector<Target>& targets, std::set<std::string>& missing);

}  // namespace tenon::compiler
