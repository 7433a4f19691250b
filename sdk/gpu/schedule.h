// From a region to the kernels and launches of a GPU.
#pragma once

#include <optional>
#include <string>

#include "tenon/ir/wire.h"
#include "tenon/sdk/gpu/limits.h"
#include "tenon/sdk/scheduler.h"

namespace tenon::sdk::gpu {

// Why the device cannot compute the node, if it cannot: for claim_each.
std::optional<std::string> objection(const Graph& graph, const Node& node, const Limits& limits);

// The kernels are legal (legalize.h) and within the limits, or else this is an error. Each launch's
// grid counts workgroups of `Kernel::threads`; it may be empty, and then nothing is to run. Its
// scalars are `Kernel::dims`, which fit 32 bits. Buffers must start at multiples of 16 bytes.
ProgramBuilder schedule(const Graph& region, const Limits& limits,
                        const wire::BuildOptions& options, const TemplateEdit& edit = {});

// The answer of a candidates hook: the tilings of the region's products and attentions, for which
// `schedule` takes records from its options.
std::vector<wire::TuningProblem> tuning_problems(const Graph& region, const Limits& limits,
                                                 const wire::BuildOptions& options,
                                                 const TemplateEdit& edit = {});

}  // namespace tenon::sdk::gpu
