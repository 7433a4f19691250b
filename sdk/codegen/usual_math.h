// Functions that are short formulas for the usual arguments, and library calls for the rest.
#pragma once

#include "tenon/ir/kernel_builder.h"

namespace tenon::sdk {

// Followed by an operation's name, it is an intrinsic of (condition, value, operands...). It gives
// the operation's result where the condition holds, which is seldom, and elsewhere the value.
inline constexpr std::string_view kRarely = "rarely_";

// True of sin and cos, and of pow and rem on f32.
bool has_usual_form(Op op, DType dtype);
// It needs f64 arithmetic. The error is within 2.5 units in the last place. Rem is exact, and so is
// a power that its type can hold.
loop::Value usual_form(loop::Builder& builder, Op op, const std::vector<loop::Value>& operands);

}  // namespace tenon::sdk
