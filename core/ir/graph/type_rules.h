// The type rule of every operation.
#pragma once

#include "tenon/ir/graph.h"

namespace tenon {

inline constexpr int64_t kMaxRank = 16;
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 46;
// For the sizes, strides, dilations and padding of windows, which targets multiply freely.
inline constexpr int64_t kMaxWindowAttribute = (int64_t{1} << 31) - 1;

// The type of `node`, whose operands are in `graph`. Operands or attributes that the operation does
// not take are an error.
TensorType infer_type(const Graph& graph, const Node& node);

}  // namespace tenon
