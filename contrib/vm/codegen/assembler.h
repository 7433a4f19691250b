// From the loop IR to bytecode.
#pragma once

#include "bytecode.h"
#include "tenon/ir/kernel.h"

namespace tenon::vm {

// The kernel is legal (sdk/gpu/legalize.h), with vector loops of at most kLanes. Its launches pass
// `dims`, which include its own.
Bytecode assemble(const loop::Kernel& kernel, const std::vector<Symbol>& dims);

}  // namespace tenon::vm
