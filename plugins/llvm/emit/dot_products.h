// The intrinsics of sdk/cpu/dot_products.h as LLVM instructions.
#pragma once

#include "emit/arithmetic.h"
#include "tenon/sdk/cpu/machine.h"

namespace tenon::cpu {

// Gives the results. `places` are addresses.
std::vector<llvm::Value*> emit_intrinsic(IrBuilder& ir, std::string_view name,
                                         std::vector<llvm::Value*> operands,
                                         const std::vector<llvm::Value*>& places,
                                         const Machine& machine);

}  // namespace tenon::cpu
