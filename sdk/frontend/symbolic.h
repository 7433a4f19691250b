// Shape arithmetic: evaluates nodes whose elements are whole numbers that depend on dims.
#pragma once

#include <optional>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

// A tensor's elements in row-major order. A bool is 0 or 1.
using Elements = std::vector<Dim>;

// Whether a tensor of this type is small enough to hold sizes, axes or pads.
bool is_shape_sized(const TensorType& type);

// None unless all are whole numbers.
std::optional<Elements> to_elements(const Tensor& tensor);

// Constants and DimValue nodes that make a tensor of these elements.
Value materialize(Graph& graph, const TensorType& type, const Elements& elements);

// 1 where a < b, else 0.
Dim is_less(const Dim& a, const Dim& b);

// Where `dtype` holds `dim` exactly, this is positive. For an open size, that takes a check.
Dim where_exact(const Dim& dim, DType dtype);

// The elements of `value`, given those of earlier nodes, or none if no Dim expresses them. They are
// exact if where_exact holds for each.
std::optional<Elements> evaluate_symbolically(
    Value value, const std::function<std::optional<Elements>(Value)>& elements_of);

}  // namespace tenon::frontend
