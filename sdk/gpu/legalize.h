// Leaves in a GPU kernel only what every C-family language spells with one operator or function.
//
// Values are Bool, I32, U32, I64, U64, F32 or F64. One of 8 or 16 bits is only ever loaded and then
// cast, or cast and then stored, so it may be held in 32 bits. No buffer is of Bool: it is of U8.
// Only parameters are of 8 or 16 bits. 16-bit floats are U16 too. An F16 is found only between a
// Bitcast from or to U16 and a Cast to or from F32, and only if the limits allow that Cast.
//
// Every index, extent and IndexValue is a constant, or one symbol plus a constant. Symbols are i32,
// but that of a Bind has its value's type. There is no Prefetch. Loops are Serial, or Unrolled with
// a constant extent. A load whose predicate is false must not touch memory. A Shuffle is of a
// 32-bit value. The elements of a vector are too, or are U16; they may be moved one by one instead.
//
//   On Bool      Not, And, Or, Select
//   On integers  Add, Sub, Mul (signed ones never overflow); Div, Rem (unsigned, and never by
//                zero); Min, Max, Not, And, Or, Xor; ShiftLeft (unsigned) and ShiftRight (both by a
//                count in range, of the same type); Equal, Less, LessEqual, Select
//   On floats    Neg, Abs, Sqrt, Floor, Ceil, Round, Add, Sub, Mul, Div, MulAdd, Equal, Less,
//                LessEqual, Select; and with a math library Exp, Log, Tanh, Erf, Sin, Cos, Pow, Rem
//   Cast         Between numbers, never Bool. Integers wrap; a float fits the integer it becomes.
//   Bitcast      Between F32 and U32, or F64 and U64
//
// Literals include infinities and NaN. The device's compiler must keep those, x == x, and the
// results of comparisons with NaN. It may fuse a multiplication with an addition. Div and Sqrt
// must be correctly rounded: see printer/exact_arithmetic.h for a language that lacks that.
#pragma once

#include "tenon/ir/kernel.h"
#include "tenon/sdk/gpu/limits.h"

namespace tenon::sdk::gpu {

// A kernel with open dims counts in 32 bits, so its program must limit_reaches.
// The parameters keep their order. Functions of a math library stay, but Tanh and Erf are made to
// reach ±1, and whole powers to be exact. Casts of F16 stay too. There must be none of BF16
// (sdk/short_floats.h). The vector loops of a CPU's kernel stay.
loop::Kernel legalize(const loop::Kernel& kernel);

}  // namespace tenon::sdk::gpu
