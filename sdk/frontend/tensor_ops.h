// The tensor API in which importers write their operators, over ir/ops.h.
#pragma once

#include "tenon/abi/error.h"
#include "tenon/ir/ops.h"

namespace tenon::frontend {

inline Value abs(Value x) { return operation(Op::Abs, {x}); }
inline Value exp(Value x) { return operation(Op::Exp, {x}); }
inline Value log(Value x) { return operation(Op::Log, {x}); }
inline Value sqrt(Value x) { return operation(Op::Sqrt, {x}); }
inline Value tanh(Value x) { return operation(Op::Tanh, {x}); }
inline Value floor(Value x) { return operation(Op::Floor, {x}); }
inline Value ceil(Value x) { return operation(Op::Ceil, {x}); }
inline Value pow(Value a, Value b) { return operation(Op::Pow, {a, b}); }
inline Value minimum(Value a, Value b) { return operation(Op::Min, {a, b}); }
inline Value maximum(Value a, Value b) { return operation(Op::Max, {a, b}); }
inline Value equal(Value a, Value b) { return operation(Op::Equal, {a, b}); }
inline Value less(Value a, Value b) { return operation(Op::Less, {a, b}); }
inline Value less_equal(Value a, Value b) { return operation(Op::LessEqual, {a, b}); }
inline Value operator!(Value x) { return operation(Op::Not, {x}); }
inline Value operator&(Value a, Value b) { return operation(Op::And, {a, b}); }
inline Value operator|(Value a, Value b) { return operation(Op::Or, {a, b}); }
inline Value operator^(Value a, Value b) { return operation(Op::Xor, {a, b}); }
inline Value bitcast(Value x, DType to) { return operation(Op::Bitcast, {x}, {}, {.dtype = to}); }
inline Value zero_like(Value x) { return scalar_like(x, 0.0); }
inline Value one_like(Value x) { return scalar_like(x, 1.0); }
inline Value is_negative(Value x) { return less(x, zero_like(x)); }
inline Value is_nan(Value x) { return !equal(x, x); }
inline Value clamp(Value x, Value low, Value high) { return minimum(maximum(x, low), high); }

// These three take integers.
inline Value shift_left(Value x, int64_t bits) {
  return operation(Op::ShiftLeft, {x, scalar_like(x, bits)});
}
inline Value shift_right(Value x, int64_t bits) {
  return operation(Op::ShiftRight, {x, scalar_like(x, bits)});
}
inline Value low_bits(Value x, int64_t bits) {
  return x & scalar_like(x, (int64_t{1} << bits) - 1);
}

template <typename Number>
Tensor vector_of(DType dtype, const std::vector<Number>& numbers) {
  return Tensor::of(dtype, {std::ssize(numbers)}, {numbers.begin(), numbers.end()});
}

// Combines at least one value with a binary operation.
Value fold(Op op, const std::vector<Value>& values);

// As a scalar.
Value sum_of_all(Value x);

// log(1 + x) and exp(x) - 1, precise near zero.
Value log1p(Value x);
Value expm1(Value x);
// A power of two by which to multiply the floats `x`, so that the sum of their squares along `axes`
// neither overflows nor underflows. It is 1 for numbers of ordinary size.
Value scale_for_squares(Value x, const Ints& axes);

// A scalar of the element type of `like`.
Value dim_like(Value like, const Dim& dim);
// 0 to size - 1 along `axis`, with size 1 along the other axes of `rank`.
Value positions(Graph& graph, DType dtype, const Dim& size, int64_t axis = 0, int64_t rank = 1);
// The row-major position of each element of a tensor of `shape`.
Value numbered(Graph& graph, const Shape& shape);
// For each element of the last two axes of `shape`, its column minus its row.
Value diagonal_offsets(Graph& graph, const Shape& shape);
// An index that counts from the end if it is negative, as one from the start.
Dim from_start(const Dim& index, const Dim& size);

// Negative axes count from the end. One that is out of range or repeated is an error.
int64_t resolve_axis(int64_t axis, int64_t rank);
Ints resolve_axes(Ints axes, int64_t rank);
// From `first` to the last.
Ints axes_from(int64_t first, int64_t rank);
// The sizes of the axes from `first` up to `last`.
Shape dims_between(Value x, int64_t first, int64_t last);
Shape operator+(Shape a, const Shape& b);

Value require_rank(Value x, int64_t least);
void require_count(std::string_view what, size_t count, size_t expected);
// These two throw a SizeConflict, which a check in the run may settle.
void require_same_shape(const Shape& wanted, const Shape& actual, std::string_view what);
void require_same_size(const Dim& a, const Dim& b, std::string_view otherwise);

// `axes` are those of the result.
Value unsqueeze(Value x, Ints axes);
Value squeeze(Value x, const Ints& axes);
Value move_axis(Value x, int64_t from, int64_t to);
// The part at an index that is in range, without the axis.
Value row_at(Value x, int64_t axis, const Dim& index);
// The sizes must add up to that of the axis.
std::vector<Value> split(Value x, int64_t axis, const Shape& sizes);
// Adds trailing axes of size 1, so that the first axis of `x` lines up with `axis` of `rank`.
Value align_to_axis(Value x, int64_t axis, int64_t rank);
// All the elements of `x` along `axis`, with size 1 along the other axes of `rank`.
Value laid_along(Value x, int64_t axis, int64_t rank);
// Merges the axes from `axis` on into one.
Value flatten_from(Value x, int64_t axis);
// Repeats each element along `axis`.
Value repeat_elements(Value x, int64_t axis, const Dim& times);
// A negative amount crops.
Value pad_or_crop(Value x, Value fill, Shape low, Shape high);
// Crops the end of an axis, or adds zeros there.
Value resized_axis(Value x, int64_t axis, const Dim& size);

// For sizes that are equal though their formulas differ. The run checks that they are.
Value respelled(Value x, const Shape& shape);
// The reverse of a slice: `size` zeros along the axis, with the elements of `x` at `start`, `start`
// + `step` and so on. Those that fall outside are dropped.
Value spread_along(Value x, int64_t axis, const Dim& start, int64_t step, const Dim& size);
Value reversed(Value x, int64_t axis);
// The value as it is, to which `gradient` passes nothing.
Value stop_gradient(Value x);
bool is_stop_gradient(const Node& node);

// The i64 position of the first or last extreme along `axis`, which stays with size 1. `op` is
// ReduceMin or ReduceMax. A NaN counts as the extreme.
Value position_of_extreme(Op op, Value x, int64_t axis, bool last);

}  // namespace tenon::frontend
