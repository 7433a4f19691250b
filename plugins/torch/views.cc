#include "views.h"

#include <algorithm>

#include "tenon/ir/ordering.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::torch {
namespace {

// A size that data decide has no example, and counts as more than one element.
int64_t example_of(const Formula& formula) { return formula.hint.value_or(2); }

// The sizes and strides of a tensor's axes, merged where one continues the next.
std::vector<std::pair<int64_t, int64_t>> merged_axes(const TensorDef& tensor) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t axis = tensor.sizes.size(); axis-- > 0;) {
    const int64_t size = example_of(tensor.sizes[axis]);
    const int64_t stride = example_of(tensor.strides[axis]);
    if (size == 1) continue;
    int64_t extent = 0;
    if (axes.empty() || __builtin_mul_overflow(axes.back().first, axes.back().second, &extent) ||
        extent != stride || __builtin_mul_overflow(axes.back().first, size, &axes.back().first)) {
      axes.emplace_back(size, stride);
    }
  }
  return axes;
}

bool is_movement(Value x) {
  return (class_of(x.op()) == OpClass::Movement && x.op() != Op::Concat) ||
         is_stop_gradient(x.node());
}

// The view of `to` that `view` is of `from`.
Value replayed(Value view, Value from, Value to) {
  std::vector<Value> chain;
  for (; view != from; view = view.operand(0)) chain.push_back(view);
  for (; !chain.empty(); chain.pop_back()) {
    const Node& node = chain.back().node();
    std::vector<Value> operands{to};
    for (size_t i = 1; i < node.operands.size(); ++i) operands.push_back(chain.back().operand(i));
    if (node.op == Op::Pad) operands[1] = cast(operands[1], to.dtype());
    to = clone(to.graph(), node, operands);
  }
  return to;
}

Value written_into_slice(Value view, Value contents) {
  const Value parent = view.operand(0);
  const Shape& starts = view.node().dims("starts");
  const Ints steps = view.node().ints("steps");
  Value is_shown = broadcast(cast(one_like(contents), DType::Bool), contents.shape());
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    for (Value* part : {&contents, &is_shown})
      *part = spread_along(*part, axis, starts[axis], steps[axis], parent.shape()[axis]);
  }
  return select(is_shown, contents, parent);
}

// The operand of `view` with the change.
Value written_into_parent(Value view, Value contents) {
  const Value parent = view.operand(0);
  switch (view.op()) {
    case Op::Composite: return contents;
    case Op::Reshape: return reshape(contents, parent.shape());
    case Op::Transpose:
      return transpose(contents, inverse_permutation(view.node().ints("permutation")));
    case Op::Pad:
      return slice(contents, view.node().dims("low"), parent.shape(), Ints(view.rank(), 1));
    case Op::Slice:
      if (std::ranges::all_of(view.node().ints("steps"), [](int64_t step) { return step > 0; }))
        return written_into_slice(view, contents);
      [[fallthrough]];
    default: {
      const Value places = replayed(view, parent, numbered(view.graph(), parent.shape()));
      return reshape(scatter(Op::Scatter, flatten_from(parent, 0), flatten_from(places, 0),
                             flatten_from(contents, 0), 0),
                     parent.shape());
    }
  }
}

// From the longest stride to the shortest.
Ints axes_by_stride(const Ints& strides) {
  Ints order = identity_permutation(std::ssize(strides));
  std::ranges::sort(order, std::greater(),
                    [&](int64_t axis) { return std::pair(strides[axis], -axis); });
  return order;
}

// By slices and reshapes alone, which is possible where each axis steps over all the later ones.
std::optional<Value> nested_view(Value memory, const Shape& sizes, const Shape& strides,
                                 const Dim& offset) {
  Ints typical;
  for (const Dim& stride : strides) typical.push_back(stride.typical());
  const Ints order = axes_by_stride(typical);
  Shape reaches(sizes.size() + 1, 1);
  for (size_t i = sizes.size(); i-- > 0;) {
    const int64_t axis = order[i];
    const bool steps = sizes[axis] != 1 && strides[axis] != 0;
    if (steps && !provably_at_most(reaches[i + 1], strides[axis])) return std::nullopt;
    reaches[i] = reaches[i + 1] + (sizes[axis] - 1) * strides[axis];
  }
  Value x = slice_axis(memory, 0, offset, reaches[0]);
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    const int64_t axis = order[i];
    if (sizes[axis] == 1 || strides[axis] == 0) {
      x = unsqueeze(x, {i});
      continue;
    }
    x = resized_axis(x, i, sizes[axis] * strides[axis]);
    x = reshape(x, dims_between(x, 0, i) + Shape{sizes[axis], strides[axis]});
    x = slice_axis(x, i + 1, 0, reaches[i + 1]);
  }
  return broadcast(transpose(squeeze(x, {x.rank() - 1}), inverse_permutation(order)), sizes);
}

}  // namespace

Value reshaped(Value x, const Shape& shape) {
  const Dim count = element_count(shape);
  if (count != element_count(x.shape())) x = respelled(flatten_from(x, 0), {count});
  return reshape(x, shape);
}

Value strided_view(Value memory, const Shape& sizes, const Shape& strides, const Dim& offset) {
  require_count("the strides", strides.size(), sizes.size());
  if (element_count(sizes) == 0) return reshape(slice_axis(memory, 0, 0, 0), sizes);
  Dim last = offset;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    last = last + (sizes[axis] - 1) * strides[axis];
  const auto is_natural = [](const Dim& dim) { return provably_at_most(0, dim); };
  if (!is_natural(offset) || !std::ranges::all_of(strides, is_natural) ||
      !provably_less(last, memory.shape()[0]))
    fail("the view may reach outside the tensor that it is taken from");
  if (const std::optional<Value> view = nested_view(memory, sizes, strides, offset)) return *view;
  Graph& graph = memory.graph();
  Value places = dim_value(graph, offset);
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    places = places + positions(graph, DType::I64, sizes[axis], axis, std::ssize(sizes)) *
                          dim_value(graph, strides[axis]);
  }
  return gather(memory, places, 0);
}

Value in_memory_order(Value x, const TensorDef& declared) {
  Ints strides;
  for (const Formula& stride : declared.strides) strides.push_back(example_of(stride));
  const Ints order = axes_by_stride(strides);
  if (declared.is_complex || !is_row_major({.sizes = permute(declared.sizes, order),
                                            .strides = permute(declared.strides, order)}))
    fail("a view by strides is supported only of a tensor that has no gaps or overlaps");
  return flatten_from(transpose(x, order), 0);
}

bool have_same_layout(const TensorDef& a, const TensorDef& b) {
  return merged_axes(a) == merged_axes(b);
}

bool is_row_major(const TensorDef& tensor) {
  const auto axes = merged_axes(tensor);
  return axes.empty() || (axes.size() == 1 && axes[0].second == 1);
}

bool is_view_of(Value view, Value base) {
  while (view != base && is_movement(view)) view = view.operand(0);
  return view == base;
}

Value written_back(Value base, Value view, Value contents) {
  contents = broadcast(cast(contents, view.dtype()), view.shape());
  for (; view != base; view = view.operand(0)) contents = written_into_parent(view, contents);
  return contents;
}

Alias::Alias(Value value, const TensorDef& declared)
    : storage_(std::make_shared<Storage>(Storage{value, &declared})),
      view_(value),
      base_of_view_(value) {}

Alias Alias::viewed_as(Value view) const {
  Alias alias = *this;
  alias.view_ = view;
  alias.base_of_view_ = base();
  return alias;
}

Value Alias::value() {
  if (base_of_view_ != base()) *this = viewed_as(replayed(view_, base_of_view_, base()));
  return view_;
}

void Alias::write(Value contents) {
  storage_->value = written_back(base(), value(), contents);
  storage_->was_written = true;
}

}  // namespace tenon::torch
