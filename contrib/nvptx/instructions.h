// Types, literals and the operations of a legal kernel, in the text of LLVM's IR.
#pragma once

#include <string>
#include <vector>

#include "tenon/ir/op.h"
#include "tenon/ir/tensor.h"

namespace tenon::nvptx {

std::string type_of(DType dtype);
std::string spell_literal(DType dtype, Scalar value);
// The right side of an instruction. `from` is the last operand's type.
std::string spell_operation(Op op, const std::vector<std::string>& operands, DType from, DType to);

}  // namespace tenon::nvptx
