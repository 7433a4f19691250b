// The elementwise operations of op.h, computed over arrays.
#pragma once

#include <cstdint>

#include "tenon/ir/dim.h"
#include "tenon/ir/op.h"

namespace tenon {

// Computes `count` results. The operands that the operation does not take are ignored.
using LaneFunction = void (*)(void* result, const void* a, const void* b, const void* c,
                              int64_t count);

// `operand` is the type of the last operand. The types must be ones that the operation takes.
LaneFunction lane_function(Op op, DType operand, DType result);
// A Dim's factor, over i64 operands.
LaneFunction lane_function(Dim::Kind kind);

}  // namespace tenon
