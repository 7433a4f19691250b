// From a region to loop-IR kernels for a CPU.
#pragma once

#include "tenon/ir/wire.h"
#include "tenon/sdk/cpu/machine.h"
#include "tenon/sdk/scheduler.h"

namespace tenon::cpu {

sdk::ProgramBuilder schedule(const Graph& region, const Machine& machine,
                             const wire::BuildOptions& options, const sdk::TemplateEdit& edit = {});

// The choices for which `schedule` takes records from its options.
std::vector<wire::TuningProblem> tuning_problems(const Graph& region, const Machine& machine,
                                                 const wire::BuildOptions& options,
                                                 const sdk::TemplateEdit& edit = {});

}  // namespace tenon::cpu
