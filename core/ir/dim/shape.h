// Shapes and tensor types, and the arithmetic of row-major indices.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tenon/abi/dtype.h"
#include "tenon/ir/dim.h"

namespace tenon {

using Shape = std::vector<Dim>;
// One coordinate for each axis of a shape.
using Index = std::vector<Dim>;
using Ints = std::vector<int64_t>;

// Every tensor is dense and row-major at its true size, whatever the bounds of its dims.
struct TensorType {
  DType dtype = DType::F32;
  Shape shape;

  Dim bytes() const;
  bool operator==(const TensorType&) const = default;
};

Dim element_count(std::span<const Dim> shape);
bool is_constant(std::span<const Dim> dims);
bool is_open(std::span<const Dim> dims);
// An error unless all are constant.
Ints to_ints(std::span<const Dim> dims);
Shape to_dims(std::span<const int64_t> values);

// NumPy's rule, where only a dim that is the constant 1 stretches. A mismatch is an error.
Shape broadcast_shapes(const Shape& a, const Shape& b);
// The element of an operand of `shape` that `index` reads, when the operand is broadcast.
Index broadcast_index(std::span<const Dim> index, std::span<const Dim> shape);

Dim flatten_index(std::span<const Dim> index, std::span<const Dim> shape);
Index unflatten_index(const Dim& position, std::span<const Dim> shape);
// The same element's index once a tensor of shape `from` is reshaped to `to`.
Index reshape_index(std::span<const Dim> index, std::span<const Dim> from, std::span<const Dim> to);

// Of the shape or the index of a matrix: its rows, or its row.
auto& second_last(auto& axes) { return axes[axes.size() - 2]; }

// result[i] = items[permutation[i]].
template <typename Item>
std::vector<Item> permute(const std::vector<Item>& items, const Ints& permutation) {
  std::vector<Item> result;
  result.reserve(permutation.size());
  for (const int64_t axis : permutation) result.push_back(items[axis]);
  return result;
}
Ints identity_permutation(int64_t rank);
Ints inverse_permutation(const Ints& permutation);

// "[1, seq, 384]" and "f32[1, seq, 384]".
std::string to_string(const Shape& shape);
std::string to_string(const TensorType& type);

}  // namespace tenon
