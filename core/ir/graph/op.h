// The operations. Those on single elements are shared by the graph IR and the loop IR.
//
// Each has one type rule (type_rules.cc) and one meaning: a formula for an element if it is a
// primitive (semantics.cc), or a decomposition if it is a composite (decompose.cc).
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tenon/abi/dtype.h"

namespace tenon {

// Names in backquotes are attributes. "Declared" marks what is taken from the node's own type.
enum class Op : uint8_t {
  // Sources.
  Input,     // Declared type.
  Constant,  // The node's tensor.
  DimValue,  // The i64 scalar `value`.
  Iota,      // Each element's coordinate along `axis`. Declared type.

  // Elementwise. Operands have one type and broadcast as in NumPy. Floats follow IEEE 754, infinity
  // and NaN included; integers wrap. Nothing traps. Here and below, an operation on 16-bit floats
  // is done in F32 and rounded at its end, unless only more arithmetic uses it.
  // Casts to them go by way of F32.
  Neg,
  Abs,
  Not,  // Logical on bool, bitwise on integers, as are And, Or and Xor.
  Sqrt,
  Exp,
  Log,
  Tanh,
  Erf,
  Sin,
  Cos,
  Floor,
  Ceil,
  Round,  // Ties go to even.
  Add,
  Sub,
  Mul,
  Div,  // Integers round toward zero; x / 0 is 0.
  Rem,  // Has the dividend's sign; the integer x % 0 is x.
  Pow,
  Min,  // NaN if either is, as is Max. Zeros of either sign count as equal.
  Max,
  And,
  Or,
  Xor,
  ShiftLeft,   // A count outside [0, bits) shifts everything out.
  ShiftRight,  // Keeps the sign of a signed integer.
  Equal,
  Less,
  LessEqual,
  MulAdd,   // a * b + c, rounded once or twice.
  Select,   // (condition, if true, if false).
  Cast,     // Declared dtype. Floats become integers toward zero, saturating, with NaN as 0.
  Bitcast,  // Declared dtype, of the same size.
  // (x, scale, zero point): round(x / scale) + zero point, saturated to the zero point's integer
  // type. NaN becomes the least integer.
  Quantize,
  // (q, scale, zero point): (q - zero point) * scale, in the scale's type, which is a float or I32.
  Dequantize,

  // Movement.
  Broadcast,  // Declared shape, by NumPy's rule.
  // Declared shape, of the operand's rank. Where the two differ, the operand's size turns out to be
  // the declared one or 1, which is then repeated.
  Stretch,
  Reshape,    // Declared shape.
  Transpose,  // Axis i of the result is axis `permutation`[i].
  Slice,      // x[`starts` + i * `steps`], which must lie inside x. Declared shape.
  Pad,        // (x, scalar): `low` and `high` elements around each axis, `interior` between.
  Concat,     // Along `axis`.
  Window,     // [N, S..., C] to [N, O..., K..., C]: windows of `sizes`, `strides`, `dilations`.
  // (x, indices). A negative index counts from the end; one out of range is an error when run.
  Gather,          // The shape of the indices replaces `axis`.
  GatherElements,  // The indices have x's rank, and replace the coordinate along `axis`.

  // Reductions, in any order. The sorted `axes` stay, with size 1.
  ReduceSum,
  ReduceProduct,
  ReduceMin,
  ReduceMax,
  MatMul,  // [..., M, K] and [..., K, N], where the leading axes broadcast.

  // Searches along the last axis, which give i64. In sorted order, NaN is the greatest number.
  // (sorted [..., N], values [..., M]): for each value, how many of its row are no greater.
  SearchSorted,
  // (keys [..., N], order): a round of a merge sort. For each `span` keys in turn, the order lists
  // the positions of the first `count` in sorted order, `descending` if that is 1. The result does
  // so for each 2 * `span`.
  Merge,

  // Composites. Images are channels-last, [N, S..., C]; `low` and `high` pad the S axes. A
  // scalar operand has the arithmetic_dtype of the others.
  Conv,       // (x, weights [K..., C / `groups`, filters]); `strides`, `dilations`, `low`, `high`.
  MaxPool,    // `sizes`, `strides`, `dilations`, `low`, `high`. Padding is ignored.
  SumPool,    // The same.
  Softmax,    // Along `axis`.
  LayerNorm,  // (x, scalar epsilon): to mean 0 and variance 1 along the last axis.
  Gelu,       // With erf, or with tanh if `approximate` is 1.
  // (q [..., M, D], k [..., N, D], v [..., N, E], scalar scale, optional mask):
  // softmax(q * transposed k * scale + mask) * v, where the mask broadcasts to [..., M, N].
  Attention,
  // Each element combined with those before it along `axis`, in any order.
  RunningSum,
  RunningProduct,
  // The i64 positions of the first `count` of each row in sorted order, `descending` if that is 1;
  // or of them all, if there are fewer. Equal keys keep their order.
  ArgSort,
  // (x, indices, updates): x, with each update placed at its index along `axis`. Along the other
  // axes the updates have x's sizes, and the indices those or 1. Indices are as Gather's.
  Scatter,  // Of the updates to one element, the last stays.
  // These combine an element with all its updates, in an order that is the same in every run.
  ScatterSum,
  ScatterProduct,
  ScatterMin,
  ScatterMax,
  // (x, starts, updates): a Scatter to the indices from each start on, which `wraps` around the
  // axis if that is 1. The starts have size 1 along `axis`, and the updates no more than x has.
  UpdateSlice,
  // The `result` at this position of the node's named composite (composite.h).
  Composite,

  // The node's own loops (custom_kernel.h), at these values of their `dims`. Declared type. They do
  // about `flops` operations, and on a GPU need `groups` workgroups.
  Kernel,

  // Control flow (control.h). `dims` and `index` are symbols that the node sets. Markers have no
  // value.
  SetDim,  // (i64 scalar), or `value` and no operand: sets the one of `dims`.
  // (the marker that opened its scope, if any): ends the run unless `holds` is positive. The error
  // is the node's message, with `shown` in place of each "{}". It may be tested as soon as its
  // scope has begun and its dims are set.
  Require,
  // (initial values...): opens up to `count` iterations, numbered by `index`. `dims` start as
  // `first`.
  Loop,
  Carried,  // (loop): the value at `position` as an iteration starts. Declared shape.
  // (loop, next values..., kept values...): the loop's dims become `next`, and it ends unless
  // `proceed` is positive. `dims` are the loop's, and then `passes` unless that is its count.
  EndLoop,
  If,      // Opens what runs where `condition` is positive.
  Else,    // (if, its values...): opens what runs otherwise.
  EndIf,   // (else, its values...): `dims` become `then` or `else`.
  Result,  // (end of a loop or a branch): the value at `position`. Declared shape.
};

enum class OpClass : uint8_t {
  Source,
  Elementwise,
  Movement,
  Reduction,
  Search,
  Composite,
  Custom,
  Control
};

OpClass class_of(Op op);
// In snake case, as the text form spells it.
std::string_view name_of(Op op);
std::optional<Op> find_op(std::string_view name);
// The version of the IR that added the operation. Plugins of an older one are never shown it.
int version_of(Op op);
// In the order of the enumeration.
std::vector<Op> all_ops();

// The result of an elementwise operation, or an error if it does not take these operands.
// `declared` is used by the casts alone.
DType elementwise_dtype(Op op, std::span<const DType> operands, DType declared);

// The elementwise operations and composites that do no arithmetic of their own, and so need no
// wider operands.
constexpr bool takes_short_floats(Op op) {
  return op == Op::Select || op == Op::Cast || op == Op::Bitcast || op == Op::Scatter ||
         op == Op::UpdateSlice || op == Op::Composite;
}

// The elementwise operation with which a Reduce, a pool, a running total or a scatter combines.
Op combiner_of(Op op);

}  // namespace tenon
