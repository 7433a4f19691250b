#include "tenon/ir/ordering.h"

#include "tenon/abi/error.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/semantics.h"

namespace tenon {
namespace {

// Its own inverse.
Value swap_with_last_axis(Value x, int64_t axis) {
  if (axis < 0 || axis >= x.rank()) fail("{} has no axis {}", to_string(x.type()), axis);
  Ints permutation = identity_permutation(x.rank());
  std::swap(permutation[axis], permutation.back());
  return transpose(x, permutation);
}

Value pad_front(Value x, int64_t axis, const Dim& count, Scalar fill) {
  Shape low(x.rank());
  low[axis] = count;
  return pad(x, scalar_like(x, fill), low, Shape(x.rank()));
}

// Gives each element a total of all up to it. `join(total, spans, earlier)` adds on the one of
// `spans` that ends where the total starts, to which `earlier(spans, fill)` reaches back.
template <typename Join>
Value accumulate_along(Value x, int64_t axis, const Join& join) {
  constexpr int64_t kRadix = 4;
  const Dim length = x.shape()[axis];
  const int64_t longest = length.most();
  for (int64_t span = 1; span < longest; span *= kRadix) {
    const Value spans = x;
    for (int64_t distance = span; distance < std::min(span * kRadix, longest); distance += span) {
      x = join(x, spans, [&](Value moved, Scalar fill) {
        return slice_axis(pad_front(moved, axis, min(distance, length), fill), axis, 0, length);
      });
    }
  }
  return x;
}

// Picks along `axis` with indices that may have size 1 along the other axes.
Value pick_along(Value x, Value indices, int64_t axis) {
  Shape shape = x.shape();
  shape[axis] = indices.shape()[axis];
  return gather_elements(x, broadcast(indices, shape), axis);
}

}  // namespace

Value running_total(Op op, Value x, int64_t axis) { return operation(op, {x}, {{"axis", {axis}}}); }

Value arg_sort(Value keys, int64_t axis, const Dim& count, bool descending) {
  if (keys.dtype() == DType::Bool) keys = cast(keys, DType::U8);
  const Value order = operation(Op::ArgSort, {swap_with_last_axis(keys, axis)},
                                {{"count", {count}}, {"descending", {descending ? 1 : 0}}});
  return swap_with_last_axis(order, axis);
}

Value search_sorted(Value sorted, Value values) {
  return operation(Op::SearchSorted, {sorted, values});
}

Value scatter(Op op, Value x, Value indices, Value updates, int64_t axis) {
  return operation(op, {x, indices, updates}, {{"axis", {axis}}});
}

Value update_slice(Value x, Value starts, Value updates, int64_t axis, bool wraps) {
  return operation(Op::UpdateSlice, {x, starts, updates},
                   {{"axis", {axis}}, {"wraps", {wraps ? 1 : 0}}});
}

bool is_scatter(Op op) { return op >= Op::Scatter && op <= Op::UpdateSlice; }

Dim merged_length(const Dim& length, int64_t span, int64_t count) {
  if (span <= count) return length;
  return floor_div(length, span) * count + min(mod(length, span), count);
}

Value decompose_running_total(Value total) {
  const Op combiner = combiner_of(total.op());
  const Scalar identity = identity_of(combiner, total.dtype());
  const Value x = total.operand(0);
  return accumulate_along(x, total.node().integer("axis"),
                          [&](Value sum, Value spans, const auto& earlier) {
                            return operation(combiner, {earlier(spans, identity), sum});
                          });
}

// A merge sort whose runs never grow past the count that is asked for.
Value decompose_arg_sort(Value sort) {
  const Value keys = sort.operand(0);
  const int64_t last = keys.rank() - 1;
  const Dim& count = sort.shape().back();
  Value order = iota(sort.graph(), {DType::I64, keys.shape()}, last);
  for (int64_t span = 1; span < keys.shape().back().most(); span *= 2) {
    order = operation(Op::Merge, {keys, order},
                      {{"span", {span}},
                       {"count", {std::max<int64_t>(count.most(), 1)}},
                       {"descending", sort.node().dims("descending")}});
  }
  return slice_axis(order, last, 0, count);
}

Value decompose_update_slice(Value update) {
  const int64_t axis = update.node().integer("axis");
  Shape run(update.rank(), 1);
  run[axis] = update.operand(2).shape()[axis];
  Value indices =
      cast(update.operand(1), DType::I64) + iota(update.graph(), {DType::I64, run}, axis);
  if (update.node().integer("wraps") != 0) {
    indices = operation(Op::Rem, {indices, dim_value(update.graph(), update.shape()[axis])});
  }
  return scatter(Op::Scatter, update.operand(0), indices, update.operand(2), axis);
}

// The updates are sorted by their targets, and each element of the result looks for its own.
Value decompose_scatter(Value scatter) {
  Graph& graph = scatter.graph();
  const int64_t axis = scatter.node().integer("axis");
  const Value x = scatter.operand(0);
  Value updates = scatter.operand(2);
  const Value places = iota(graph, {DType::I64, {x.shape()[axis]}}, 0);
  // This gather resolves negative indices, and checks them.
  Value targets = gather(places, scatter.operand(1), 0);
  if (!provably_less(0, updates.shape()[axis])) {
    // An update that goes nowhere leaves the gathers below something to read.
    targets = pad_front(targets, axis, 1, int64_t{-1});
    updates = pad_front(updates, axis, 1, int64_t{0});
  }
  const Value order = arg_sort(targets, axis, targets.shape()[axis], false);
  targets = gather_elements(targets, order, axis);

  const Value rows = swap_with_last_axis(targets, axis);
  Shape wanted = rows.shape();
  wanted.back() = x.shape()[axis];
  const Value place = broadcast(places, wanted);
  const Value count = swap_with_last_axis(search_sorted(rows, place), axis);
  const Value latest = operation(Op::Max, {count + -1.0, scalar_like(count, 0.0)});
  const Value is_hit = operation(
      Op::Equal, {gather_elements(targets, latest, axis), swap_with_last_axis(place, axis)});
  if (scatter.op() == Op::Scatter) {
    return select(is_hit, pick_along(updates, gather_elements(order, latest, axis), axis), x);
  }

  const Op combiner = combiner_of(scatter.op());
  const Value totals = accumulate_along(
      pick_along(updates, order, axis), axis, [&](Value total, Value spans, const auto& earlier) {
        return select(operation(Op::Equal, {earlier(targets, int64_t{-1}), targets}),
                      operation(combiner, {earlier(spans, int64_t{0}), total}), total);
      });
  return select(is_hit, operation(combiner, {x, pick_along(totals, latest, axis)}), x);
}

}  // namespace tenon
