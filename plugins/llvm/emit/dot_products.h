// Op::DotPairs and Op::DotBytes as LLVM instructions.
#pragma once

#include "emit/arithmetic.h"
#include "tenon/sdk/cpu/machine.h"

namespace tenon::cpu {

// The operands are all scalars, or all vectors.
llvm::Value* emit_dot_product(IrBuilder& ir, Op op, llvm::Value* a, llvm::Value* b,
                              llvm::Value* sum, const Machine& machine);

}  // namespace tenon::cpu
