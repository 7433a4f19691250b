#include "tenon/sdk/frontend/indexing.h"

#include <limits>

#include "tenon/ir/ordering.h"

namespace tenon::frontend {
namespace {

Value as_counts(Value flags) {
  const bool is_short = flags.shape()[0].most() <= std::numeric_limits<int32_t>::max();
  return cast(flags, is_short ? DType::I32 : DType::I64);
}

}  // namespace

Value pad_from_itself(Value x, int64_t axis, const Dim& low, const Dim& high,
                      std::string_view mode) {
  const Dim size = x.shape()[axis];
  if (size == 0) fail("cannot pad the empty axis {} in mode '{}'", axis, mode);
  // A gather along rows would read one element at a time.
  if (axis == x.rank() - 1 && is_constant(Shape{low, size, high}) &&
      provably_at_most(0, min(low, high)) && provably_less(max(low, high), size)) {
    const auto border = [&](const Dim& count, const Dim& edge, const Dim& mirrored,
                            const Dim& wrapped) {
      if (mode != "edge")
        return mode == "wrap" ? slice_axis(x, axis, wrapped, count)
                              : slice_axis(x, axis, mirrored, count, -1);
      return broadcast(slice_axis(x, axis, edge, 1), dims_between(x, 0, axis) + Shape{count});
    };
    return concat({border(low, 0, low, size - low), x, border(high, size - 1, size - 2, 0)}, axis);
  }
  const Value position = positions(x.graph(), DType::I64, low + size + high);
  const auto number = [&](const Dim& dim) { return dim_like(position, dim); };
  if (mode == "edge")
    return gather(x, clamp(position - number(low), number(0), number(size - 1)), axis);
  const Dim period = max(mode == "wrap" ? size : size * 2 - 2, 1);
  const Value phase = operation(Op::Rem, {position + number(mod(-low, period)), number(period)});
  return gather(x, mode == "wrap" ? phase : minimum(phase, number(period) - phase), axis);
}

Value gather_elements_within(Value x, Value indices, int64_t axis) {
  require_count("the indices' shape", indices.rank(), x.rank());
  for (int64_t other = 0; other < x.rank(); ++other) {
    const Dim wanted = indices.shape()[other];
    const Dim size = x.shape()[other];
    if (other == axis || provably_at_most(wanted, size) || provably_less(size, wanted)) continue;
    x = gather(x, positions(x.graph(), DType::I64, wanted), other);
  }
  return gather_elements(x, indices, axis);
}

Value merge_leading_axes(Value x, int64_t count) {
  return reshape(
      x, Shape{element_count(dims_between(x, 0, count))} + dims_between(x, count, x.rank()));
}

Value true_positions(KnownValues& values, const std::string& source, Value flags) {
  const Value ones = as_counts(flags);
  const Value total = reduce(Op::ReduceSum, ones, {0});
  const std::optional<Elements> known = values.find_elements(total);
  const Dim count =
      known ? known->front() : values.run_time_dims().read_up_to(source, total, flags.shape()[0]);
  return search_sorted(running_total(Op::RunningSum, ones, 0),
                       positions(flags.graph(), ones.dtype(), count));
}

std::vector<Value> coordinates_of(Value position, const Shape& shape) {
  std::vector<Value> coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 1;) {
    const Value size = dim_like(position, shape[axis]);
    coordinates[axis] = operation(Op::Rem, {position, size});
    position = position / size;
  }
  coordinates[0] = position;
  return coordinates;
}

Value stack(std::vector<Value> parts, int64_t axis) {
  for (Value& part : parts) part = unsqueeze(part, {axis});
  return concat(parts, axis);
}

Value checked_indices(Value indices, const Dim& size) {
  return gather(positions(indices.graph(), DType::I64, size), indices, 0);
}

}  // namespace tenon::frontend
