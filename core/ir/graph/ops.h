// Functions that add nodes to the graph of their operands. op.h gives the meaning of each.
// Movement that changes nothing adds no node.
#pragma once

#include <optional>

#include "tenon/ir/graph.h"

namespace tenon {

// Any operation. `declared` is needed only where op.h says so.
Value operation(Op op, const std::vector<Value>& operands, Attributes attributes = {},
                TensorType declared = {});

// A scalar constant of the element type of `like`.
Value scalar_like(Value like, Scalar value);
Value dim_value(Graph& graph, const Dim& dim);
Value iota(Graph& graph, TensorType type, int64_t axis);

Value operator-(Value x);
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator+(Value a, double b);
Value operator*(Value a, double b);
Value select(Value condition, Value if_true, Value if_false);
Value cast(Value x, DType dtype);
// Casts 16-bit floats to F32, and leaves other types as they are.
Value widen(Value x);
// Arithmetic on 16-bit floats as the same on F32, between casts. Anything else stays as it is.
Value with_wide_arithmetic(Value value);

Value broadcast(Value x, const Shape& shape);
// Broadcasts too, but a size of `x` that is not constant may also turn out to be 1.
Value stretch(Value x, const Shape& shape);
Value reshape(Value x, const Shape& shape);
Value transpose(Value x, const Ints& permutation);
// Swaps the last two axes.
Value transpose_matrix(Value x);
Value slice(Value x, const Shape& starts, const Shape& sizes, const Ints& steps);
Value slice_axis(Value x, int64_t axis, const Dim& start, const Dim& size, int64_t step = 1);
// An empty `interior` means none.
Value pad(Value x, Value fill, const Shape& low, const Shape& high, Ints interior = {});
Value concat(const std::vector<Value>& parts, int64_t axis);
Value gather(Value x, Value indices, int64_t axis);
Value gather_elements(Value x, Value indices, int64_t axis);

// `op` is one of the Reduce operations. The axes may come in any order.
Value reduce(Op op, Value x, Ints axes);
Value mean(Value x, const Ints& axes);
Value matmul(Value a, Value b);

// How a convolution or a pool slides: one value for each spatial axis.
struct Sliding {
  Ints sizes;
  Ints strides;
  Ints dilations;
  Shape low;
  Shape high;
};
// That of a Conv, MaxPool or SumPool node.
Sliding sliding_of(const Graph& graph, const Node& node);

Value pad_image(Value x, const Sliding& sliding, Scalar fill);
// Pads with `fill`, then takes the windows.
Value windows(Value x, const Sliding& sliding, Scalar fill);
// The sizes are taken from the weights.
Value conv(Value x, Value weights, const Sliding& sliding, int64_t groups);
// `op` is MaxPool or SumPool.
Value pool(Op op, Value x, const Sliding& sliding);
Value softmax(Value x, int64_t axis);
Value layer_norm(Value x, Value epsilon);
Value gelu(Value x, bool approximate);
Value attention(Value q, Value k, Value v, Value scale, std::optional<Value> mask);

}  // namespace tenon
