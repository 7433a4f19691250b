// The exact meaning of each elementwise operation (op.h), in the few that legalize.h allows.
#pragma once

#include "tenon/ir/kernel_builder.h"

namespace tenon::sdk::gpu {

// The type that holds a value of `dtype`: integers of 8 and 16 bits are extended to 32, as are the
// bits of a 16-bit float.
DType widened(DType dtype);
// The type of a parameter that holds elements of `dtype`.
DType memory_dtype(DType dtype);
// Of an integer type that has 32 or 64 bits.
DType unsigned_twin(DType dtype);

// The operands and the result are widened. Before that, the last operand was of `operand`, and the
// result of `result`.
loop::Value compute_legally(loop::Builder& builder, Op op, const std::vector<loop::Value>& operands,
                            DType operand, DType result);

}  // namespace tenon::sdk::gpu
