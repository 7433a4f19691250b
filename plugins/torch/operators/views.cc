// The operators whose results may share their argument's memory, and those that write through them.
#include <algorithm>

#include "operators/operators.h"
#include "tenon/sdk/frontend/control.h"

namespace tenon::torch {
namespace {

// The other arguments only say what the result's declared shape says.
Value as_declared(Call& call) {
  call.ignore({1, 2});
  return reshaped(call.tensor(0), call.result_shape());
}

Value expanded(Call& call) {
  call.ignore({1, 2});
  return broadcast(call.tensor(0), call.result_shape());
}

Value unchanged(Call& call) {
  call.ignore({1, "copy"});
  return call.operand(0);
}

Value reinterpreted(Call& call) {
  Value x = call.tensor(0);
  const DType dtype = call.result_dtype();
  if (dtype == x.dtype()) return x;
  if (x.dtype() == DType::Bool) x = cast(x, DType::U8);
  return bitcast(x, dtype);
}

Value swap_axes(Value x, int64_t first, int64_t second) {
  Ints order = identity_permutation(x.rank());
  if (x.rank() > 1)
    std::swap(order[resolve_axis(first, x.rank())], order[resolve_axis(second, x.rank())]);
  return transpose(x, order);
}

Value reverse_axes(Call& call) {
  const Value x = call.tensor(0);
  Ints order = identity_permutation(x.rank());
  std::ranges::reverse(order);
  return transpose(x, order);
}

Value move_axes(Call& call) {
  const Value x = with_an_axis(call.tensor(0));
  const Ints from = resolve_axes(call.integers(1), x.rank());
  const Ints to = resolve_axes(call.integers(2), x.rank());
  require_count("the destinations", to.size(), from.size());
  Ints order(x.rank(), -1);
  for (size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(order, -1) = axis;
  }
  return transpose(x, order);
}

// An end of a slice, which Python gives as a huge number where there is none.
Dim within_axis(const Dim& index, const Dim& size) {
  if (index.is_constant() && std::abs(index.constant() / 2) > kMaxOpenSize)
    return index.constant() < 0 ? 0 : size;
  return min(max(from_start(index, size), 0), size);
}

Value sliced(Value x, Call& call) {
  const int64_t axis = call.axis("dim", require_rank(x, 1));
  const Dim size = x.shape().at(axis);
  const int64_t step = call.integer("step", 1);
  if (step < 1) fail("the step must be positive");
  const Dim start = within_axis(call.size("start", 0), size);
  const Dim end = within_axis(call.size("end", size), size);
  return slice_axis(x, axis, start, ceil_div(max(end - start, 0), step), step);
}

Value selected(Value x, Call& call) {
  const int64_t axis = call.axis("dim", require_rank(x, 1));
  const Dim size = x.shape().at(axis);
  const Dim given = call.size("index");
  const Dim index = from_start(given, size);
  require(call.graph(), min(index + 1, size - index), "takes the index {} of an axis of size {}",
          {given, size});
  return row_at(x, axis, index);
}

Value narrowed(Call& call) {
  const Value x = require_rank(call.tensor(0), 1);
  const int64_t axis = call.axis(1, x);
  const Dim size = x.shape().at(axis);
  const Dim start = from_start(call.size(2), size);
  const Dim length = call.size(3);
  require(call.graph(), min(start, size - start - length) + 1,
          "takes {} elements from {} on, of {}", {length, start, size});
  return slice_axis(x, axis, start, length);
}

Results split_as_declared(Call& call) {
  const Value x = require_rank(call.tensor(0), 1);
  const int64_t axis = call.axis("dim", x);
  call.ignore({1});
  Results parts;
  Dim start = 0;
  for (size_t i = 0; i < call.result_count(); ++i) {
    const Dim size = call.result_shape(i).at(axis);
    parts.push_back(slice_axis(x, axis, start, size));
    start = start + size;
  }
  require(call.graph(), where_equal(start, x.shape().at(axis)),
          "splits {} elements into parts of {} in all", {x.shape().at(axis), start});
  return parts;
}

Results unbound(Call& call) {
  const Value x = require_rank(call.tensor(0), 1);
  const int64_t axis = call.axis("dim", x);
  require_same_size(static_cast<int64_t>(call.result_count()), x.shape().at(axis),
                    "it needs a result for each row");
  Results rows;
  for (int64_t i = 0; std::cmp_less(i, call.result_count()); ++i)
    rows.push_back(row_at(x, axis, i));
  return rows;
}

Value diagonal_as_given(Value x, Call& call) {
  return diagonal_of(x, call.integer("offset", 0), call.axis("dim1", x, 0),
                     call.axis("dim2", x, 1));
}

Value unfolded(Call& call) {
  const Value x = with_an_axis(call.tensor(0));
  const int64_t axis = call.axis(1, x);
  const Dim size = call.size(2);
  if (size == 0) return zeros(call.graph(), x.dtype(), call.result_shape());
  const Shape before = dims_between(x, 0, axis);
  const Shape after = dims_between(x, axis + 1, x.rank());
  const Value image = reshape(x, {element_count(before), x.shape().at(axis), element_count(after)});
  const Value taps = operation(
      Op::Window, {image}, {{"sizes", {size}}, {"strides", {call.integer(3)}}, {"dilations", {1}}});
  return reshape(transpose_matrix(taps), before + Shape{taps.shape().at(1)} + after + Shape{size});
}

Value strided(Call& call, const Call::Memory& memory) {
  return strided_view(memory.elements, call.sizes("size"), call.sizes("stride"),
                      call.size("storage_offset", memory.offset) - memory.start);
}

// The memory from the tensor's start on, which gains zeros if it is too short.
Value resized_in_place(Call& call) {
  if (call.has("memory_format")) fail("it is not supported with a memory format");
  const Call::Memory memory = call.memory(0);
  const Dim start = memory.offset - memory.start;
  const Shape shape = call.sizes(1);
  const Value reached = resized_axis(memory.elements, 0, start + element_count(shape));
  return reshape(slice_axis(reached, 0, start, element_count(shape)), shape);
}

// The first argument, with the second in place of a view of it.
template <Value (*view)(Value, Call&)>
Value scattered_into(Call& call) {
  const Value x = call.tensor(0);
  return written_back(x, view(x, call), call.operand(1));
}

template <Value (*view)(Value, Call&)>
Value viewed(Call& call) {
  return view(call.tensor(0), call);
}

Value scattered_by_strides(Call& call) {
  const Call::Memory memory = call.memory(0);
  const Value changed = written_back(memory.elements, strided(call, memory), call.tensor(1));
  return strided_view(changed, call.tensor(0).shape(), memory.strides,
                      memory.offset - memory.start);
}

}  // namespace

Value diagonal_of(Value x, int64_t offset, int64_t rows, int64_t columns) {
  if (rows == columns) fail("a diagonal needs two different axes");
  Ints order = identity_permutation(require_rank(x, 2).rank());
  std::erase_if(order, [&](int64_t axis) { return axis == rows || axis == columns; });
  order.insert(order.end(), {rows, columns});
  const Dim height = x.shape().at(rows) - std::max<int64_t>(-offset, 0);
  const Dim width = x.shape().at(columns) - std::max<int64_t>(offset, 0);
  const Dim length = max(min(height, width), 0);
  const Dim first = offset < 0 ? x.shape().at(columns) * -offset : offset;
  const Value flat = flatten_from(transpose(x, order), x.rank() - 2);
  if (length == 0) return slice_axis(flat, flat.rank() - 1, 0, 0);
  const Dim step = x.shape().at(columns) + 1;
  if (step.is_constant()) return slice_axis(flat, flat.rank() - 1, first, length, step.constant());
  const Value index = positions(x.graph(), DType::I64, length);
  return gather(flat, index * dim_like(index, step) + dim_like(index, first), flat.rank() - 1);
}

Operators view_operators() {
  return {
      {"view _unsafe_view view_as _reshape_alias squeeze unsqueeze unflatten", as_declared, kViews},
      {"reshape reshape_as flatten ravel atleast_1d.default atleast_2d.default atleast_3d.default",
       as_declared, kMayView},
      {"view.dtype view_copy.dtype", reinterpreted},
      {"expand expand_as broadcast_to", expanded, kViews},
      {"alias lift lift_fresh resolve_conj resolve_neg positive requires_grad_", unchanged, kViews},
      {"detach", [](Call& call) { return stop_gradient(call.tensor(0)); }, kViews},
      {"contiguous to type_as", unchanged, kMayView},
      {"clone _to_copy prims::convert_element_type", unchanged, kMoves},
      {"permute",
       [](Call& call) {
         const Value x = call.tensor(0);
         return transpose(x, resolve_axes(call.integers(1), x.rank()));
       },
       kViews},
      {"transpose swapaxes swapdims",
       [](Call& call) { return swap_axes(call.tensor(0), call.integer(1), call.integer(2)); },
       kViews},
      {"t numpy_T", reverse_axes, kViews},
      {"mT", [](Call& call) { return swap_axes(call.tensor(0), -2, -1); }, kViews},
      {"movedim moveaxis", move_axes, kViews},
      {"slice", viewed<sliced>, kViews},
      {"select", viewed<selected>, kViews},
      {"diagonal", viewed<diagonal_as_given>, kViews},
      {"narrow", narrowed, kViews},
      {"split split_with_sizes chunk tensor_split.sections unsafe_split unsafe_split_with_sizes "
       "unsafe_chunk",
       split_as_declared, kViews},
      {"unbind", unbound, kViews},
      {"unfold", unfolded, kViews},
      {"as_strided", [](Call& call) { return strided(call, call.memory(0)); }, Operator::View},
      {"resize_", resized_in_place, Operator::View},
      {"slice_scatter", scattered_into<sliced>, kMoves},
      {"select_scatter", scattered_into<selected>, kMoves},
      {"diagonal_scatter", scattered_into<diagonal_as_given>, kMoves},
      {"as_strided_scatter", scattered_by_strides},
  };
}

}  // namespace tenon::torch
