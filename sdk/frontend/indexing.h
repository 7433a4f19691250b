// Picking elements by their indices.
#pragma once

#include "tenon/sdk/frontend/known_values.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {

// As I64 from 0. Negative ones count from the end, and one out of range is an error when run.
Value checked_indices(Value indices, const Dim& size);
// Along the other axes, the indices may be no larger than the data. Where only the run can tell, a
// gather checks that.
Value gather_elements_within(Value x, Value indices, int64_t axis);
// Extends one axis with the tensor's own elements. `mode` is "edge", "reflect" or "wrap".
Value pad_from_itself(Value x, int64_t axis, const Dim& low, const Dim& high,
                      std::string_view mode);

// In order, the positions at which a vector of bools is true. `source` names their number.
Value true_positions(KnownValues& values, const std::string& source, Value flags);
// Row-major positions in a tensor of `shape`, as one vector of coordinates for each axis.
std::vector<Value> coordinates_of(Value position, const Shape& shape);

Value merge_leading_axes(Value x, int64_t count);
// Along a new axis.
Value stack(std::vector<Value> parts, int64_t axis);

}  // namespace tenon::frontend
