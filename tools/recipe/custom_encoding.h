// Number formats that plugins and Python programs register as `encoding.NAME` hooks.
#pragma once

#include "tenon/driver/environment.h"
#include "tenon/ir/graph.h"

namespace tenon::recipe {

// Fails unless the format is built in or has a hook.
void check_format(const driver::Environment& environment, const std::string& format);

// Adds what the hook makes of F32 `weights`, which have a row for each result, as an encoding.
Value encode_by_hook(Graph& graph, const driver::Environment& environment,
                     const std::string& format, const Tensor& weights);

}  // namespace tenon::recipe
