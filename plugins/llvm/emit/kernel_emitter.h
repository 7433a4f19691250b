// A loop-IR kernel as an LLVM function.
#pragma once

#include <string>

#include "tenon/ir/kernel.h"
#include "tenon/sdk/cpu/machine.h"

namespace llvm {
class Module;
}

namespace tenon::cpu {

// Adds a KernelFunction (payload.h) of this name to the module.
void emit_kernel(llvm::Module& module, const std::string& name, const loop::Kernel& kernel,
                 const Machine& machine);

}  // namespace tenon::cpu
