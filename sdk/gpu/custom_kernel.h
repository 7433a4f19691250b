// Kernel nodes on a GPU.
#pragma once

#include <optional>
#include <string>

#include "tenon/sdk/gpu/workgroups.h"

namespace tenon::sdk::gpu {

std::optional<std::string> objection_to_kernel(const Node& node, const Limits& limits);
void write_custom_kernel(const Job& job);

}  // namespace tenon::sdk::gpu
