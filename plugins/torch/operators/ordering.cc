// Sorting, and the statistics and searches that rest on an order.
#include "tenon/ir/ordering.h"

#include "operators/operators.h"
#include "tenon/sdk/frontend/indexing.h"

namespace tenon::torch {
namespace {

Value as_keys(Value x) { return x.dtype() == DType::Bool ? cast(x, DType::U8) : x; }

Results with_elements(Value x, Value places, int64_t axis) {
  return {gather_elements(x, places, axis), places};
}

Results sorted(Call& call) {
  const Value x = with_an_axis(call.tensor(0));
  const int64_t axis = call.axis("dim", x, -1);
  call.ignore({"stable"});
  return with_elements(x, arg_sort(as_keys(x), axis, x.shape().at(axis), call.flag("descending")),
                       axis);
}

Results top(Call& call) {
  const Value x = with_an_axis(call.tensor(0));
  const int64_t axis = call.axis("dim", x, -1);
  call.ignore({"sorted"});
  return with_elements(x, arg_sort(as_keys(x), axis, call.size("k"), call.flag("largest", true)),
                       axis);
}

Results kth_least(Call& call) {
  const Value x = with_an_axis(call.tensor(0));
  const int64_t axis = call.axis("dim", x, -1);
  const Dim k = call.size("k");
  return with_elements(x, slice_axis(arg_sort(x, axis, k, false), axis, k - 1, 1), axis);
}

// The lower of two middle ones. NaNs sort last, and the first is the median unless they are
// skipped.
Results median(Call& call) {
  const Value x = call.has("dim") ? with_an_axis(call.tensor(0)) : flatten_from(call.tensor(0), 0);
  const int64_t axis = call.axis("dim", x);
  const Dim size = x.shape().at(axis);
  if (size == 0 && !call.has("dim")) return {nan_like(x)};
  const Value numbers = reduce(Op::ReduceSum, cast(!is_nan(x), DType::I64), {axis});
  Value rank = maximum(numbers + -1.0, zero_like(numbers)) / scalar_like(numbers, 2.0);
  if (!call.mentions("nanmedian"))
    rank = select(less(numbers, dim_like(numbers, size)), numbers, rank);
  return with_elements(x, gather_elements(arg_sort(x, axis, size, false), rank, axis), axis);
}

// How many of each row are less than each value. In the mirrored order, those are the ones that
// remain after the search.
Value count_less(Value rows, Value values) {
  const int64_t last = rows.rank() - 1;
  const auto mirrored = [](Value x) {
    return is_float(x.dtype()) ? select(is_nan(x), -infinity_like(x), -x) : !x;
  };
  const Value others = search_sorted(mirrored(reversed(rows, last)), mirrored(values));
  return dim_like(others, rows.shape().at(last)) - others;
}

// The least of the most frequent elements, at the last place where it stands.
Results most_frequent(Call& call) {
  const Value given = with_an_axis(call.tensor(0));
  const int64_t axis = call.axis("dim", given, -1);
  const int64_t last = given.rank() - 1;
  const Value x = as_keys(move_axis(given, axis, last));
  const Value order = arg_sort(x, last, x.shape().at(last), false);
  const Value keys = gather_elements(x, order, last);
  const Value ends = search_sorted(keys, keys);
  const Value start = position_of_extreme(
      Op::ReduceMax, ends - positions(call.graph(), DType::I64, x.shape().at(last)), last, false);
  const Value place = gather_elements(order, gather_elements(ends, start, last) + -1.0, last);
  return with_elements(given, move_axis(place, last, axis), axis);
}

Value searched(Call& call, Key sequence, Key wanted) {
  const DType dtype = call.promoted({sequence, wanted});
  Value rows = widen(as_keys(require_rank(call.operand(sequence, dtype), 1)));
  Value values = widen(as_keys(call.operand(wanted, dtype)));
  if (call.has("sorter")) rows = gather_elements(rows, call.tensor("sorter"), rows.rank() - 1);
  if (rows.rank() == 1) values = flatten_from(values, 0);
  call.ignore({"out_int32"});
  const bool is_right = call.text("side") == "right" || call.flag("right");
  call.ignore({"right"});
  Value places = is_right ? search_sorted(rows, values) : count_less(rows, values);
  places = select(is_nan(values), dim_like(places, last_size(rows)), places);
  return reshape(places, call.result_shape());
}

Value is_among(Call& call) {
  const DType dtype = call.promoted({0, 1});
  const Value x = call.operand(0, dtype);
  call.ignore({"assume_unique"});
  const Value matches = equal(unsqueeze(x, {x.rank()}), flatten_from(call.operand(1, dtype), 0));
  const Value found = reduce(Op::ReduceMax, matches, {x.rank()});
  return call.flag("invert") ? !found : found;
}

// Equal limits stand for those of the data.
Value histogram(Call& call) {
  const Value x = flatten_from(call.self(), 0);
  const Dim bins = call.size("bins", 100);
  Value low = call.factor("min", x, 0);
  Value high = call.factor("max", x, 0);
  if (call.real("min", 0) == call.real("max", 0) && x.shape().at(0) != 0) {
    low = reduce(Op::ReduceMin, x, {0});
    high = reduce(Op::ReduceMax, x, {0});
  }
  const Value margin = cast(equal(low, high), x.dtype());
  low = low - margin;
  high = high + margin;
  const Value bin = cast((x - low) * dim_like(x, bins) / (high - low), DType::I64);
  const Value counts = cast(less_equal(low, x) & less_equal(x, high), x.dtype());
  return scatter(Op::ScatterSum, broadcast(zero_like(x), {bins}),
                 clamp(bin, zero_like(bin), dim_like(bin, bins - 1)), counts, 0);
}

}  // namespace

Operators ordering_operators() {
  return {
      {"sort", sorted},
      {"argsort", [](Call& call) { return sorted(call)[1]; }},
      {"topk", top},
      {"kthvalue", kth_least},
      {"median nanmedian", median},
      {"mode", most_frequent},
      {"searchsorted", [](Call& call) { return searched(call, 0, 1); }},
      {"bucketize", [](Call& call) { return searched(call, 1, 0); }},
      {"isin", is_among},
      {"histc", histogram},
  };
}

}  // namespace tenon::torch
