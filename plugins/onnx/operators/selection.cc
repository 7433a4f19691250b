// Operators whose data decide how many elements they give.
#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/indexing.h"
#include "tenon/sdk/frontend/suppression.h"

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

Results import_non_max_suppression(Call& call) {
  const Value boxes = call.float_input(0);
  const Value scores = call.float_input(1);
  require_count("the scores' shape", scores.rank(), 3);
  const Dim count = scores.shape()[2];
  require_count("the boxes' shape", boxes.rank(), 3);
  require_same_size(boxes.shape()[0], scores.shape()[0], "the boxes and scores differ in batches");
  require_same_size(boxes.shape()[1], count, "the boxes and scores differ in number");
  require_same_size(boxes.shape()[2], 4, "a box must have four numbers");
  const Suppression method{
      .is_centred = call.flag("center_point_box"),
      .most = call.has_elements(2) ? call.input_dim_within(2, {0, count.most()}) : 0,
      .overlap = call.has_elements(3) ? call.scalar_input(3) : zero_like(boxes),
      .least_score = call.has_elements(4) ? std::optional(call.scalar_input(4)) : std::nullopt};
  return suppress_boxes(call.known(), call.name(), boxes, scores, method);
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
