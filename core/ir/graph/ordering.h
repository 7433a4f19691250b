// Running totals, sorting, searching and scattering: the functions that add such nodes, and the
// decompositions of those that are composites. op.h gives the meaning of each.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon {

// `op` is RunningSum or RunningProduct.
Value running_total(Op op, Value x, int64_t axis);
// Where along `axis` the first `count` elements in sorted order are. gather_elements fetches them.
Value arg_sort(Value keys, int64_t axis, const Dim& count, bool descending);
// Along the last axis. Searching a running count of flags for 0, 1, 2... finds the flags that are
// set.
Value search_sorted(Value sorted, Value values);
// `op` is one of the Scatter operations.
Value scatter(Op op, Value x, Value indices, Value updates, int64_t axis);
Value update_slice(Value x, Value starts, Value updates, int64_t axis, bool wraps = false);

// UpdateSlice is one too.
bool is_scatter(Op op);
// The length of a Merge's order, in which each `span` of `length` keys leaves at most `count`.
Dim merged_length(const Dim& length, int64_t span, int64_t count);

// Each takes a logarithmic number of steps, all of whose results are independent.
Value decompose_running_total(Value total);
Value decompose_arg_sort(Value sort);
Value decompose_scatter(Value scatter);
Value decompose_update_slice(Value update);

}  // namespace tenon
