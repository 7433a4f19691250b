// Chooses between the CPU's templates and plain loops.
#pragma once

#include "tenon/ir/wire.h"
#include "tenon/sdk/program_builder.h"

namespace tenon::c99 {

// The result depends on no property of this machine, since the code is built elsewhere.
sdk::ProgramBuilder schedule(const wire::Target& target, const Graph& graph,
                             wire::BuildOptions options);

}  // namespace tenon::c99
