// From a region to loop-IR kernels for a CPU.
#pragma once

#include "tenon/ir/wire.h"
#include "tenon/sdk/cpu/machine.h"
#include "tenon/sdk/program_builder.h"

namespace tenon::cpu {

sdk::ProgramBuilder schedule(const Graph& region, const Machine& machine,
                             const wire::BuildOptions& options);

// The choices for which `schedule` takes records from its options.
std::vector<wire::TuningProblem> tuning_problems(const Graph& region, const Machine& machine,
                                                 const wire::BuildOptions& options);

}  // namespace tenon::cpu
