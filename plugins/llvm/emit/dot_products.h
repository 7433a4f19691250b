// The intrinsics of sdk/cpu/dot_products.h as LLVM instructions.
#pragma once

#include "emit/arithmetic.h"
#include "tenon/sdk/cpu/machine.h"

namespace tenon::cpu {

// The operands are all scalars, or all vectors.
llvm::Value* emit_dot_product(IrBuilder& ir, std::string_view name, llvm::Value* a, llvm::Value* b,
                              llvm::Value* sum, const Machine& machine);

}  // namespace tenon::cpu
