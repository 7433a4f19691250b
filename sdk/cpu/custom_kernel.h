// Kernel nodes on a CPU: their intrinsics, and the functions that they call.
#pragma once

#include <optional>
#include <string>

#include "tenon/sdk/cpu/templates.h"

namespace tenon::cpu {

// `links_files` is whether the target has any files in which to find external functions. The
// names of its own kernels start with `kernel_prefix`.
std::optional<std::string> objection_to_kernel(const Node& node, bool links_files,
                                               std::string_view kernel_prefix);
bool calls_external_function(const Node& node);

void write_custom_kernel(const Job& job);

}  // namespace tenon::cpu
