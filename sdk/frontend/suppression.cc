// The candidates of each class that has any are sorted once. A loop then takes a block of them in
// all those classes at once. So the work does not depend on the boxes that score too low, and the
// number of passes does not depend on how many stay.
#include "tenon/sdk/frontend/suppression.h"

#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/indexing.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

constexpr int64_t kBlockBoxes = 64;

// From [R, W, 4] to [R, 5, W]: the low edges along both axes, the high edges, and the area.
Value measures_of(Value boxes, bool is_centred) {
  std::vector<Value> parts(4);
  for (int64_t axis = 0; axis < 2; ++axis) {
    const Value a = row_at(boxes, 2, axis);
    const Value b = row_at(boxes, 2, axis + 2);
    parts[axis] = is_centred ? a - b * 0.5 : minimum(a, b);
    parts[axis + 2] = is_centred ? a + b * 0.5 : maximum(a, b);
  }
  parts.push_back((parts[2] - parts[0]) * (parts[3] - parts[1]));
  return stack(parts, 1);
}

// The I32 `places` [R, K] of each row, as [R, 5, K].
Value measures_at(Value measures, Value places) {
  const Value indices = unsqueeze(cast(places, DType::I64), {1});
  return gather_elements(measures, broadcast(indices, {places.shape()[0], 5, places.shape()[1]}),
                         2);
}

// [R, A, B].
Value overlap_beyond(Value a, Value b, Value threshold) {
  const auto both = [&](Op op, int64_t measure) {
    return operation(
        op, {unsqueeze(row_at(a, 1, measure), {2}), unsqueeze(row_at(b, 1, measure), {1})});
  };
  const auto common = [&](int64_t axis) {
    const Value low = both(Op::Max, axis);
    return maximum(both(Op::Min, axis + 2), low) - low;
  };
  const Value area = common(0) * common(1);
  return less(threshold, area / (both(Op::Add, 4) - area));
}

// Which of the [R, B] no box that `stays` [R, A] overlaps.
Value is_spared(Value overlaps, Value stays) {
  return !squeeze(reduce(Op::ReduceMax, overlaps & unsqueeze(stays, {2}), {1}), {1});
}

Dim where_any(Value flags) {
  return as_condition(reduce(Op::ReduceMax, flags, identity_permutation(flags.rank())));
}

// A box stays if it is free and no better one that stays overlaps it. After n rounds that is
// settled for the first n boxes, and usually for all after a few.
Value settle_block(Value block, Value is_free, Value threshold) {
  Graph& graph = block.graph();
  const Dim size = block.shape()[2];
  const Value is_better =
      less(positions(graph, DType::I32, size, 0, 2), positions(graph, DType::I32, size));
  const Value overlaps = overlap_beyond(block, block, threshold) & is_better;
  const auto round = [&](const Dim&, const std::vector<Value>& stays) {
    const Value next = is_free & is_spared(overlaps, stays[0]);
    return LoopPass{{next}, {}, where_any(operation(Op::Xor, {next, stays[0]}))};
  };
  return repeat(graph, {size, {is_free}}, round).last[0];
}

// Each row's first `counts` boxes take part. Gives the I32 places of those that stay, with one
// column to spare, and their number.
std::vector<Value> pick_places(Value measures, Value counts, const Suppression& method) {
  Graph& graph = measures.graph();
  const Dim width = measures.shape()[2];
  const Dim size = min(width, kBlockBoxes);
  const Dim most = min(method.most, width);
  const auto pass = [&](const Dim& index, const std::vector<Value>& carried) {
    const Value kept = carried[0];
    const Value taken = carried[1];
    const auto number = [&](const Dim& dim) { return dim_like(taken, dim); };
    const Dim before = min(set_dim(maximum(reduce(Op::ReduceMax, taken, {0}), number(0)),
                                   new_size(graph, "boxes_so_far", most)),
                           most);
    const Value places = broadcast(positions(graph, DType::I32, size) + number(index * kBlockBoxes),
                                   {taken.shape()[0], size});
    const Value block = measures_at(measures, minimum(places, number(width - 1)));
    const Value earlier = measures_at(measures, slice_axis(kept, 1, 0, before));
    const Value is_free =
        less(places, counts) & is_spared(overlap_beyond(earlier, block, method.overlap),
                                         less(positions(graph, DType::I32, before, 1, 2), taken));
    const Value stays = settle_block(block, is_free, method.overlap);

    const Value totals = running_total(Op::RunningSum, cast(stays, DType::I32), 1) + taken;
    const Value slots = select(stays, minimum(totals + -1.0, number(most)), number(most));
    const Value next =
        minimum(reduce(Op::ReduceSum, cast(stays, DType::I32), {1}) + taken, number(most));
    return LoopPass{
        {scatter(Op::Scatter, kept, cast(slots, DType::I64), places, 1), next},
        {},
        where_any(less(next, number(most)) & less(number((index + 1) * kBlockBoxes), counts))};
  };
  const Value zero = zero_like(counts);
  const std::vector start{broadcast(zero, {counts.shape()[0], most + 1}),
                          broadcast(zero, counts.shape())};
  return repeat(graph, {ceil_div(width, kBlockBoxes), start}, pass).last;
}

}  // namespace

Value suppress_boxes(KnownValues& values, const std::string& source, Value boxes, Value scores,
                     const Suppression& method) {
  Graph& graph = boxes.graph();
  const Shape& all = scores.shape();
  if (method.most == 0 || element_count(all) == 0)
    return graph.add_constant(Tensor::of(DType::I64, {0, 3}, {}));

  // A row is a class of a batch.
  const Dim row_count = all[0] * all[1];
  Value rows = positions(graph, DType::I64, row_count);
  Dim width = all[2];
  Value counts = broadcast(cast(dim_value(graph, width), DType::I32), {row_count, 1});
  if (method.least_score) {
    const Value is_candidate = cast(less(*method.least_score, scores), DType::I32);
    counts = merge_leading_axes(reduce(Op::ReduceSum, is_candidate, {2}), 2);
    const Value has_any = squeeze(minimum(counts, one_like(counts)), {1});
    const Value total = reduce(Op::ReduceSum, has_any, {0});
    const Value greatest = maximum(reduce(Op::ReduceMax, counts, {0}), zero_like(counts));
    const Dim active = set_dim(total, new_size(graph, "classes", row_count));
    width = set_dim(greatest, new_size(graph, "candidates", width));
    rows = search_sorted(running_total(Op::RunningSum, has_any, 0),
                         positions(graph, DType::I32, active));
    counts = gather(counts, rows, 0);
  }
  Value keys = merge_leading_axes(scores, 2);
  if (method.least_score) {
    keys = gather(keys, rows, 0);
    keys = select(less(*method.least_score, keys), keys, scalar_like(keys, lowest(keys.dtype())));
  }
  const Value order = arg_sort(keys, 1, width, true);
  const Value first_boxes = unsqueeze(rows / dim_like(rows, all[1]) * dim_like(rows, all[2]), {1});
  const Value sorted = gather(merge_leading_axes(boxes, 2), first_boxes + order, 0);
  const std::vector<Value> picks =
      pick_places(measures_of(sorted, method.is_centred), counts, method);

  const Shape slots{picks[0].shape()[0], picks[0].shape()[1] - 1};
  const Value is_used = less(positions(graph, DType::I32, slots[1]), picks[1]);
  const Value found = true_positions(values, source, flatten_from(is_used, 0));
  const Value row = coordinates_of(found, slots)[0];
  const Value place = cast(gather(flatten_from(picks[0], 0), found + row, 0), DType::I64);
  std::vector<Value> columns = coordinates_of(gather(rows, row, 0), {all[0], all[1]});
  columns.push_back(
      gather(flatten_from(order, 0), row * dim_like(row, order.shape()[1]) + place, 0));
  return stack(columns, 1);
}

}  // namespace tenon::frontend
