// Operators whose data decide how many elements they give.
#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/indexing.h"

namespace tenon::onnx {
namespace {

Results import_non_zero(Call& call) {
  const Value x = call.input(0);
  const Value found =
      true_positions(call.known(), call.name(), flatten_from(!equal(x, zero_like(x)), 0));
  if (x.rank() == 0) return broadcast(zero_like(found), {0, found.shape()[0]});
  return stack(coordinates_of(found, x.shape()), 0);
}

// The input and the axis to select along. Without an axis, the input is flattened.
std::pair<Value, int64_t> selected_axis(Call& call) {
  const Value x = call.input(0);
  if (!call.has("axis")) return {flatten_from(x, 0), 0};
  return {x, resolve_axis(call.integer("axis"), x.rank())};
}

Results import_compress(Call& call) {
  const auto [x, axis] = selected_axis(call);
  const Value flags = call.input(1);
  if (flags.dtype() != DType::Bool || flags.rank() != 1) {
    fail("the condition must be a vector of bools, not {}", to_string(flags.type()));
  }
  const Value used = slice_axis(flags, 0, 0, min(flags.shape()[0], x.shape()[axis]));
  return gather(x, true_positions(call.known(), call.name(), used), axis);
}

Value sorted_order(Value keys) { return arg_sort(keys, 0, keys.shape()[0], false); }

// Sorts a matrix's rows as a dictionary does: stably by each column in turn, from the last.
Value order_of_rows(Value rows) {
  const Dim columns = rows.shape()[1];
  if (columns == 1) return sorted_order(row_at(rows, 1, 0));
  const Value unsorted = positions(rows.graph(), DType::I64, rows.shape()[0]);
  if (columns == 0) return unsorted;
  const auto pass = [&](const Dim& index, const std::vector<Value>& order) {
    const Value keys = gather(row_at(rows, 1, columns - 1 - index), order[0], 0);
    return LoopPass{{gather(order[0], sorted_order(keys), 0)}};
  };
  return repeat(rows.graph(), {columns, {unsorted}}, pass).last[0];
}

// For each of a matrix's rows, whether it is the first or differs from the one before.
Value starts_of_runs(Value rows) {
  const Dim count = rows.shape()[0];
  const Value before = slice_axis(pad(rows, zero_like(rows), {1, 0}, {0, 0}), 0, 0, count);
  Value same = equal(rows, before);
  if (is_float(rows.dtype())) same = same | (is_nan(rows) & is_nan(before));
  const Value row = positions(rows.graph(), DType::I64, count);
  return squeeze(reduce(Op::ReduceMax, !same, {1}), {1}) | equal(row, zero_like(row));
}

Results import_unique(Call& call) {
  const auto [x, axis] = selected_axis(call);
  const Value rows = flatten_from(move_axis(x, axis, 0), 1);
  const Value order = order_of_rows(rows);
  const Value is_start = starts_of_runs(gather(rows, order, 0));
  const Value starts = true_positions(call.known(), call.name(), is_start);
  const Value ends = pad(starts, dim_like(starts, rows.shape()[0]), {0}, {1});
  const Value runs = running_total(Op::RunningSum, cast(is_start, DType::I64), 0) + -1.0;

  Value firsts = gather(order, starts, 0);
  Value counts = slice_axis(ends, 0, 1, starts.shape()[0]) - starts;
  Value inverse = gather(runs, sorted_order(order), 0);
  if (!call.flag("sorted", true)) {
    const Value by_first_use = sorted_order(firsts);
    firsts = gather(firsts, by_first_use, 0);
    counts = gather(counts, by_first_use, 0);
    inverse = gather(sorted_order(by_first_use), inverse, 0);
  }
  return std::vector{gather(x, firsts, axis), firsts, inverse, counts};
}

// The edges of boxes along one axis of the image.
struct Extent {
  Value low;
  Value high;
};
using Boxes = std::array<Extent, 2>;

// Of shape [batches, boxes].
Boxes read_boxes(Value boxes, bool centred) {
  Boxes extents;
  for (int64_t axis = 0; axis < 2; ++axis) {
    const Value a = row_at(boxes, 2, axis);
    const Value b = row_at(boxes, 2, axis + 2);
    extents[axis] =
        centred ? Extent{a - b * 0.5, a + b * 0.5} : Extent{minimum(a, b), maximum(a, b)};
  }
  return extents;
}

Boxes map_edges(Boxes boxes, const std::function<Value(Value)>& change) {
  for (Extent& extent : boxes) extent = {change(extent.low), change(extent.high)};
  return boxes;
}

Value area_of(const Boxes& boxes) {
  return (boxes[0].high - boxes[0].low) * (boxes[1].high - boxes[1].low);
}

// Whether the intersection over the union exceeds `threshold`.
Value overlap_beyond(const Boxes& a, const Boxes& b, Value threshold) {
  Boxes both;
  for (size_t axis = 0; axis < 2; ++axis) {
    const Value low = maximum(a[axis].low, b[axis].low);
    both[axis] = {low, maximum(minimum(a[axis].high, b[axis].high), low)};
  }
  return less(threshold, area_of(both) / (area_of(a) + area_of(b) - area_of(both)));
}

// Each pass picks the best box that is left in every class at once, and drops those that overlap
// it. Gives the picks as [passes, batches, classes], with the number of boxes for none.
Value pick_boxes(const Boxes& boxes, Value scores, Value candidates, Value threshold,
                 const Dim& most) {
  const Dim count = scores.shape()[2];
  const Boxes all = map_edges(boxes, [](Value edges) { return unsqueeze(edges, {1}); });
  const auto pass = [&](const Dim&, const std::vector<Value>& carried) {
    const Value left = carried[0];
    const Value box = positions(scores.graph(), DType::I64, count);
    const Value keys = select(left, scores, scalar_like(scores, lowest(scores.dtype())));
    const Value is_best = left & !less(keys, reduce(Op::ReduceMax, keys, {2}));
    const Value pick = reduce(Op::ReduceMin, select(is_best, box, dim_like(box, count)), {2});
    const Value index = squeeze(minimum(pick, dim_like(box, count - 1)), {2});
    const Boxes picked = map_edges(
        boxes, [&](Value edges) { return unsqueeze(gather_elements(edges, index, 1), {2}); });
    const Value next = left & !(equal(box, pick) | overlap_beyond(all, picked, threshold));
    return LoopPass{
        {next}, {squeeze(pick, {2})}, as_condition(reduce(Op::ReduceMax, next, {0, 1, 2}))};
  };
  return repeat(scores.graph(), {min(most, count), {candidates}}, pass).stacked[0];
}

Results import_non_max_suppression(Call& call) {
  const Value boxes = call.float_input(0);
  const Value scores = call.float_input(1);
  require_count("the scores' shape", scores.rank(), 3);
  const Dim count = scores.shape()[2];
  require_count("the boxes' shape", boxes.rank(), 3);
  require_same_size(boxes.shape()[0], scores.shape()[0], "the boxes and scores differ in batches");
  require_same_size(boxes.shape()[1], count, "the boxes and scores differ in number");
  require_same_size(boxes.shape()[2], 4, "a box must have four numbers");
  const Boxes edges = read_boxes(boxes, call.flag("center_point_box"));
  const Dim most = call.has_elements(2) ? call.input_dim_within(2, {0, count.most()}) : 0;
  const Value threshold = call.has_elements(3) ? call.scalar_input(3) : zero_like(boxes);
  const Value candidates = call.has_elements(4)
                               ? less(call.scalar_input(4), scores)
                               : broadcast(cast(one_like(scores), DType::Bool), scores.shape());
  if (most == 0 || element_count(scores.shape()) == 0) {
    return call.graph().add_constant(Tensor::of(DType::I64, {0, 3}, {}));
  }

  const Value picks = move_axis(pick_boxes(edges, scores, candidates, threshold, most), 0, 2);
  const Value flat = flatten_from(picks, 0);
  const Value found = true_positions(call.known(), call.name(), less(flat, dim_like(flat, count)));
  std::vector<Value> columns = coordinates_of(found, picks.shape());
  columns[2] = gather(flat, found, 0);
  return stack(columns, 1);
}

constexpr Operator kSelectionOperators[] = {
    {"Compress", import_compress},
    {"NonMaxSuppression", import_non_max_suppression},
    {"NonZero", import_non_zero},
    {"Unique", import_unique},
};

}  // namespace

std::span<const Operator> selection_operators() { return kSelectionOperators; }

}  // namespace tenon::onnx
