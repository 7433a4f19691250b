#include <algorithm>

#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/passes/axes.h"
#include "tenon/passes/simplify_rules.h"

namespace tenon {
namespace {

// The operand of a Broadcast, with the rank of its result.
Value aligned_operand(Value broadcasted) {
  const Value x = broadcasted.operand(0);
  return reshape(x, with_rank(x.shape(), broadcasted.rank()));
}

Value simplify_broadcast(Value value) {
  const Value x = value.operand(0);
  if (x.op() == Op::Broadcast) return broadcast(x.operand(0), value.shape());
  return with_rank(x.shape(), value.rank()) == value.shape() ? reshape(x, value.shape()) : value;
}

Value simplify_reshape(Value value) {
  const Value x = value.operand(0);
  if (x.shape() == value.shape()) return x;
  if (x.op() == Op::Reshape) return reshape(x.operand(0), value.shape());
  if (x.op() == Op::Broadcast && x.operand(0).rank() == 0) {
    return broadcast(x.operand(0), value.shape());
  }
  return value;
}

// transpose(reshape(transpose(x))) has one transpose, if the outer one can pass the reshape.
std::optional<Value> transpose_before_reshape(Value reshaped, const Ints& permutation) {
  const Value inner = reshaped.operand(0);
  const auto orders = orders_around_reshape(reshaped.shape(), permutation, inner.shape());
  if (!orders || !same_element_order(reshaped.shape(), orders->before, permutation)) {
    return std::nullopt;
  }
  const Ints merged = permute(inner.node().ints("permutation"), orders->after);
  return reshape(transpose(inner.operand(0), merged), permute(reshaped.shape(), permutation));
}

Value simplify_transpose(Value value) {
  const Value x = value.operand(0);
  const Ints permutation = value.node().ints("permutation");
  if (x.op() == Op::Transpose) {
    return transpose(x.operand(0), permute(x.node().ints("permutation"), permutation));
  }
  if (moves_only_unit_axes(x.shape(), permutation)) return reshape(x, value.shape());
  if (x.op() == Op::Broadcast) {
    return broadcast(transpose(aligned_operand(x), permutation), value.shape());
  }
  if (x.op() == Op::Reshape && x.operand(0).op() == Op::Transpose) {
    return transpose_before_reshape(x, permutation).value_or(value);
  }
  return value;
}

struct SliceOf {
  Value x;
  Shape starts;
  Shape sizes;
  Ints steps;

  Value build() const { return slice(x, starts, sizes, steps); }
};

Value slice_of_slice(SliceOf outer) {
  const Node& inner = outer.x.node();
  const Ints steps = inner.ints("steps");
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    outer.starts[axis] = inner.dims("starts")[axis] + outer.starts[axis] * steps[axis];
    // The step along an axis of one element may be anything, and its product could overflow.
    const bool single = outer.sizes[axis].bounds().max <= 1;
    outer.steps[axis] = single ? 1 : (Dim(outer.steps[axis]) * steps[axis]).constant();
  }
  outer.x = outer.x.operand(0);
  return outer.build();
}

Value slice_of_broadcast(SliceOf outer) {
  const Shape shape = outer.sizes;
  outer.x = aligned_operand(outer.x);
  for (int64_t axis = 0; axis < outer.x.rank(); ++axis) {
    if (outer.x.shape()[axis] != 1) continue;
    outer.starts[axis] = 0;
    outer.sizes[axis] = 1;
    outer.steps[axis] = 1;
  }
  return broadcast(outer.build(), shape);
}

// Takes from each part what the slice covers of it, where that is certain.
std::optional<Value> slice_of_concat(const SliceOf& outer) {
  const int64_t axis = outer.x.node().integer("axis");
  // Each slice walks the parts, so a slice for each of them takes quadratic time.
  constexpr size_t kMostParts = 4096;
  if (outer.steps[axis] != 1 || outer.x.node().operands.size() > kMostParts) return std::nullopt;
  std::vector<Value> pieces;
  Dim start = outer.starts[axis];  // Within the present part.
  Dim wanted = outer.sizes[axis];
  for (size_t i = 0; i < outer.x.node().operands.size(); ++i) {
    const Value part = outer.x.operand(i);
    const Dim available = part.shape()[axis] - start;
    if (provably_at_most(available, 0)) {
      start = -available;
      continue;
    }
    const bool is_last = provably_at_most(wanted, available);
    if (!is_last && !(provably_at_most(0, available) && provably_at_most(available, wanted))) break;
    SliceOf piece = outer;
    piece.x = part;
    piece.starts[axis] = start;
    piece.sizes[axis] = is_last ? wanted : available;
    pieces.push_back(piece.build());
    if (is_last) return concat(pieces, axis);
    start = 0;
    wanted = wanted - available;
  }
  return std::nullopt;
}

Value simplify_slice(Value value) {
  const Node& node = value.node();
  const SliceOf outer{value.operand(0), node.dims("starts"), value.shape(), node.ints("steps")};
  if (outer.sizes == outer.x.shape() && outer.steps == Ints(value.rank(), 1)) return outer.x;
  switch (outer.x.op()) {
    case Op::Slice: return slice_of_slice(outer);
    case Op::Broadcast: return slice_of_broadcast(outer);
    case Op::Concat: return slice_of_concat(outer).value_or(value);
    default: return value;
  }
}

Value simplify_pad(Value value) {
  const Value x = value.operand(0);
  if (x.shape() == value.shape()) return x;
  return element_count(x.shape()) == 0 ? broadcast(value.operand(1), value.shape()) : value;
}

Value simplify_concat(Value value) {
  const int64_t axis = value.node().integer("axis");
  const size_t count = value.node().operands.size();
  std::vector<Value> parts;
  for (size_t i = 0; i < count; ++i) {
    if (value.operand(i).shape()[axis] != 0) parts.push_back(value.operand(i));
  }
  return parts.size() == count && count > 1 ? value : concat(parts, axis);
}

// Indices that may be out of range stay, so that they remain an error.
Value simplify_gather(Value value) {
  if (value.operand(1).op() != Op::Constant) return value;
  const Value x = value.operand(0);
  const Tensor& indices = value.operand(1).node().tensor;
  const int64_t axis = value.node().integer("axis");
  const Dim& extent = x.shape()[axis];
  const int64_t certain = std::max<int64_t>(extent.bounds().min, 0);
  Dim start;
  for (int64_t i = 0; i < indices.size(); ++i) {
    const int64_t index = std::get<int64_t>(indices.at(i));
    if (index < -certain || index >= certain) return value;
    const Dim position = index < 0 ? extent + index : Dim(index);
    if (i == 0) start = position;
    if (position != start + i) return value;
  }
  return reshape(slice_axis(x, axis, start, indices.size()), value.shape());
}

// Moves the integers instead, so that a product finds Dequantize as its very operand.
std::optional<Value> move_before_dequantize(Value value) {
  const Op op = value.op();
  const Value x = value.operand(0);
  const bool picks =
      op == Op::Reshape || op == Op::Transpose || op == Op::Slice || op == Op::Gather;
  if (!picks || x.op() != Op::Dequantize || x.operand(0).shape() != x.shape()) return std::nullopt;
  std::vector<Value> operands;
  for (size_t i = 0; i < x.node().operands.size(); ++i) {
    const Value operand = x.operand(i);
    Node moved = value.node();
    if (i > 0 && element_count(operand.shape()) == 1) {
      operands.push_back(reshape(operand, {}));
    } else if (op == Op::Transpose || operand.shape() == x.shape()) {
      moved.operands[0] = reshape(operand, with_rank(operand.shape(), x.rank())).id();
      operands.push_back(value.graph().add(std::move(moved)));
    } else {
      return std::nullopt;
    }
  }
  return clone(value.graph(), x.node(), operands);
}

}  // namespace

Value simplify_movement(Value value) {
  if (const std::optional<Value> moved = move_before_dequantize(value)) return *moved;
  switch (value.op()) {
    case Op::Broadcast: return simplify_broadcast(value);
    case Op::Reshape: return simplify_reshape(value);
    case Op::Transpose: return simplify_transpose(value);
    case Op::Slice: return simplify_slice(value);
    case Op::Pad: return simplify_pad(value);
    case Op::Concat: return simplify_concat(value);
    case Op::Gather: return simplify_gather(value);
    default: return value;
  }
}

}  // namespace tenon
