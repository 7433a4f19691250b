// Types, literals and operations in a dialect.
#pragma once

#include <string>
#include <vector>

#include "tenon/ir/tensor.h"
#include "tenon/sdk/printer/dialect.h"

namespace tenon::sdk {

const Dialect::Type& type_in(const Dialect& dialect, DType dtype);

// Needs no parentheses around it.
std::string spell_literal(const Dialect& dialect, DType dtype, Scalar value);

// A statement. `dtype` has 32 bits or more, or is Bool.
std::string spell_definition(const Dialect& dialect, DType dtype, const std::string& name,
                             const std::string& value);

// Operands must need no parentheses.
std::string spell_cast(const Dialect& dialect, DType to, const std::string& operand);
// `from` is the last operand's type.
std::string spell_operation(const Dialect& dialect, Op op, const std::vector<std::string>& operands,
                            DType from, DType to);

}  // namespace tenon::sdk
