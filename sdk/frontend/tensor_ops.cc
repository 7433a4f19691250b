#include "tenon/sdk/frontend/tensor_ops.h"

#include <algorithm>

#include "tenon/ir/composite.h"
#include "tenon/ir/size_conflict.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/symbolic.h"

namespace tenon::frontend {
namespace {

constexpr std::string_view kStopGradient = "tenon.stop_gradient";

}  // namespace

Value fold(Op op, const std::vector<Value>& values) {
  if (values.empty()) fail("it has no elements to combine with {}", name_of(op));
  Value result = values[0];
  for (size_t i = 1; i < values.size(); ++i) result = operation(op, {result, values[i]});
  return result;
}

Value sum_of_all(Value x) { return reshape(reduce(Op::ReduceSum, x, axes_from(0, x.rank())), {}); }

Value log1p(Value x) {
  const Value sum = x + 1.0;
  const Value rounding = (sum + -1.0) - x;
  return log(sum) - select(less(abs(x), one_like(x)), rounding / sum, zero_like(x));
}

Value expm1(Value x) { return tanh(x * 0.5) * (exp(x) + 1.0); }

Value scale_for_squares(Value x, const Ints& axes) {
  const double ordinary = x.dtype() == DType::F64 ? 0x1p400 : 0x1p40;
  const double step = x.dtype() == DType::F64 ? 0x1p600 : 0x1p88;
  const Value largest = reduce(Op::ReduceMax, abs(x), axes);
  const Value raising =
      select(less(largest, scalar_like(x, 1 / ordinary)), scalar_like(x, step), one_like(x));
  return select(less(scalar_like(x, ordinary), largest), scalar_like(x, 1 / step), raising);
}

Value dim_like(Value like, const Dim& dim) {
  if (dim.is_constant()) return scalar_like(like, dim.constant());
  return cast(dim_value(like.graph(), dim), like.dtype());
}

Value positions(Graph& graph, DType dtype, const Dim& size, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[axis] = size;
  return iota(graph, {dtype, shape}, axis);
}

Value numbered(Graph& graph, const Shape& shape) {
  return reshape(positions(graph, DType::I64, element_count(shape)), shape);
}

Value diagonal_offsets(Graph& graph, const Shape& shape) {
  const Value row = positions(graph, DType::I64, second_last(shape), 0, 2);
  return positions(graph, DType::I64, shape.back()) - row;
}

Dim from_start(const Dim& index, const Dim& size) { return index + is_less(index, 0) * size; }

int64_t resolve_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints resolve_axes(Ints axes, int64_t rank) {
  std::set<int64_t> seen;
  for (int64_t& axis : axes) {
    axis = resolve_axis(axis, rank);
    if (!seen.insert(axis).second) fail("axis {} is given twice", axis);
  }
  return axes;
}

Ints axes_from(int64_t first, int64_t rank) {
  Ints axes;
  for (int64_t axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Shape dims_between(Value x, int64_t first, int64_t last) {
  return permute(require_rank(x, last).shape(), axes_from(first, last));
}

Shape operator+(Shape a, const Shape& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Value require_rank(Value x, int64_t least) {
  if (x.rank() < least) fail("{} must have at least {} axes", to_string(x.type()), least);
  return x;
}

void require_count(std::string_view what, size_t count, size_t expected) {
  if (count != expected) fail("{} must have {} values, not {}", what, expected, count);
}

void require_same_size(const Dim& a, const Dim& b, std::string_view otherwise) {
  if (a == b) return;
  throw SizeConflict(fmt::format("{}: {} is not {}", otherwise, to_string(a), to_string(b)), a, b);
}

void require_same_shape(const Shape& wanted, const Shape& actual, std::string_view what) {
  if (wanted == actual) return;
  const std::string message =
      fmt::format("{} must have the shape {}, not {}", what, to_string(wanted), to_string(actual));
  if (wanted.size() != actual.size()) fail("{}", message);
  const auto [first, second] = std::ranges::mismatch(wanted, actual);
  throw SizeConflict(message, *first, *second);
}

Value unsqueeze(Value x, Ints axes) {
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (const int64_t axis : axes) {
    shape.insert(shape.begin() + resolve_axis(axis, std::ssize(shape) + 1), 1);
  }
  return reshape(x, shape);
}

Value squeeze(Value x, const Ints& axes) {
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      shape.push_back(x.shape()[axis]);
    } else if (x.shape()[axis] != 1) {
      throw SizeConflict(
          fmt::format("axis {} of {} does not have size 1", axis, to_string(x.type())), 1,
          x.shape()[axis]);
    }
  }
  return reshape(x, shape);
}

Value move_axis(Value x, int64_t from, int64_t to) {
  Ints order = identity_permutation(x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Value row_at(Value x, int64_t axis, const Dim& index) {
  return squeeze(slice_axis(x, axis, index, 1), {axis});
}

std::vector<Value> split(Value x, int64_t axis, const Shape& sizes) {
  std::vector<Value> parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(slice_axis(x, axis, start, size));
    start = start + size;
  }
  const Dim& total = x.shape()[axis];
  if (start != total) {
    throw SizeConflict(
        fmt::format("the parts {} do not add up to {}", to_string(sizes), to_string(total)), start,
        total);
  }
  return parts;
}

Value align_to_axis(Value x, int64_t axis, int64_t rank) {
  if (x.rank() > rank - axis) fail("{} has too many axes", to_string(x.type()));
  return unsqueeze(x, axes_from(x.rank(), rank - axis));
}

Value laid_along(Value x, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[axis] = element_count(x.shape());
  return reshape(x, shape);
}

Value flatten_from(Value x, int64_t axis) {
  return reshape(x,
                 dims_between(x, 0, axis) + Shape{element_count(dims_between(x, axis, x.rank()))});
}

Value repeat_elements(Value x, int64_t axis, const Dim& times) {
  if (times == 1) return x;
  Shape spread = x.shape();
  spread.insert(spread.begin() + axis + 1, times);
  Shape merged = x.shape();
  merged[axis] = merged[axis] * times;
  return reshape(broadcast(unsqueeze(x, {axis + 1}), spread), merged);
}

Value pad_or_crop(Value x, Value fill, Shape low, Shape high) {
  Shape starts;
  Shape sizes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    starts.push_back(max(-low[axis], 0));
    Dim& size = sizes.emplace_back(low[axis] + x.shape()[axis] + high[axis]);
    // Amounts that a run reads have huge offsets, which would overflow in a product of such sums.
    if (size.offset() <= -kMaxOpenSize) {
      require(x.graph(), size + 1, "crops more than it has, to a size of {}", {size});
      size = max(size, 0);
    }
    low[axis] = max(low[axis], 0);
    high[axis] = max(high[axis], 0);
  }
  return slice(pad(x, fill, low, high), starts, sizes, Ints(x.rank(), 1));
}

Value resized_axis(Value x, int64_t axis, const Dim& size) {
  Shape high(x.rank());
  high[axis] = size - x.shape()[axis];
  return pad_or_crop(x, zero_like(x), Shape(x.rank()), high);
}

Value respelled(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const auto may_agree = [](const Dim& a, const Dim& b) {
    return !provably_less(a, b) && !provably_less(b, a);
  };
  if (!std::ranges::equal(x.shape(), shape, may_agree))
    fail("{} must have the shape {}", to_string(x.type()), to_string(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& size = x.shape()[axis];
    require(x.graph(), where_equal(size, shape[axis]), "needs a size of {}, and has {}",
            {shape[axis], size});
  }
  return slice(x, Shape(x.rank()), shape, Ints(x.rank(), 1));
}

Value spread_along(Value x, int64_t axis, const Dim& start, int64_t step, const Dim& size) {
  Shape low(x.rank());
  Shape high(x.rank());
  Ints gaps(x.rank());
  gaps[axis] = step - 1;
  const Dim count = x.shape()[axis];
  low[axis] = max(start, 0);
  high[axis] = max(size - start - count - max(count - 1, 0) * gaps[axis], 0);
  return slice_axis(pad(x, zero_like(x), low, high, gaps), axis, max(-start, 0), size);
}

Value reversed(Value x, int64_t axis) {
  const Dim size = x.shape()[axis];
  return size == 1 ? x : slice_axis(x, axis, size - 1, size, -1);
}

Value stop_gradient(Value x) {
  if (!is_float(x.dtype())) return x;
  Composite composite{.name = std::string(kStopGradient)};
  composite.body.add_output("y", composite.body.add_input("x", x.type()).id());
  return add_composite(x.graph(), std::move(composite), {x})[0];
}

bool is_stop_gradient(const Node& node) { return as_composite(node, kStopGradient) != nullptr; }

Value position_of_extreme(Op op, Value x, int64_t axis, bool last) {
  const Dim size = x.shape()[axis];
  if (size == 0) fail("axis {} of {} is empty", axis, to_string(x.type()));
  Value is_extreme = equal(x, reduce(op, x, {axis}));
  if (is_float(x.dtype())) is_extreme = is_extreme | is_nan(x);
  const Value index = positions(x.graph(), DType::I64, size, axis, x.rank());
  return reduce(last ? Op::ReduceMax : Op::ReduceMin,
                select(is_extreme, index, dim_like(index, last ? 0 : size)), {axis});
}

}  // namespace tenon::frontend
