// Elementwise operations and Dims as LLVM instructions. A value that is the same in all lanes is a
// scalar; it becomes a vector when it meets one.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <map>

#include "tenon/ir/op.h"
#include "tenon/ir/tensor.h"

namespace tenon::cpu {

using IrBuilder = llvm::IRBuilder<>;
using SymbolValues = std::map<Symbol, llvm::Value*>;

// A Bool is an i1 in a register, and an i8 in memory. A 16-bit float is an i16 in both.
llvm::Type* register_type(IrBuilder& ir, DType dtype);
llvm::Type* memory_type(IrBuilder& ir, DType dtype);

inline bool is_vector(const llvm::Value* value) { return value->getType()->isVectorTy(); }
llvm::Value* splat(IrBuilder& ir, llvm::Value* value, unsigned lanes);
// Makes all of them vectors if one is.
void unify(IrBuilder& ir, std::vector<llvm::Value*>& values);

llvm::Value* emit_literal(IrBuilder& ir, DType dtype, Scalar value);
// `from` is the type of the last operand.
llvm::Value* emit_operation(IrBuilder& ir, Op op, std::vector<llvm::Value*> operands, DType from,
                            DType to);
// As sdk::kRarely describes.
llvm::Value* emit_rare_operation(IrBuilder& ir, Op op, std::vector<llvm::Value*> operands);
llvm::Value* emit_dim(IrBuilder& ir, const Dim& dim, const SymbolValues& symbols);

// WebAssembly's, which the engine fuses if the CPU can. Null unless the floats fill one vector.
llvm::Value* emit_relaxed_multiply_add(IrBuilder& ir, std::vector<llvm::Value*> operands);

}  // namespace tenon::cpu
