#include "tenon/ir/shape.h"

#include <algorithm>
#include <numeric>

#include "tenon/ir/size_conflict.h"

namespace tenon {

Dim TensorType::bytes() const { return element_count(shape) * size_of(dtype); }

Dim element_count(std::span<const Dim> shape) {
  return std::accumulate(shape.begin(), shape.end(), Dim(1), std::multiplies());
}

bool is_constant(std::span<const Dim> dims) { return std::ranges::all_of(dims, &Dim::is_constant); }

bool is_open(std::span<const Dim> dims) { return std::ranges::any_of(dims, &Dim::is_open); }

Ints to_ints(std::span<const Dim> dims) {
  Ints values(dims.size());
  std::ranges::transform(dims, values.begin(), &Dim::constant);
  return values;
}

Shape to_dims(std::span<const int64_t> values) { return {values.begin(), values.end()}; }

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Dim& dim = result[a.size() - b.size() + i];
    if (dim == 1) {
      dim = b[i];
    } else if (b[i] != 1 && b[i] != dim) {
      throw SizeConflict(
          fmt::format("shapes {} and {} do not broadcast", to_string(a), to_string(b)), dim, b[i]);
    }
  }
  return result;
}

Index broadcast_index(std::span<const Dim> index, std::span<const Dim> shape) {
  Index result(index.end() - std::ssize(shape), index.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) result[axis] = 0;
  }
  return result;
}

Dim flatten_index(std::span<const Dim> index, std::span<const Dim> shape) {
  Dim position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    position = recombine(position * shape[axis] + index[axis]);
  }
  return position;
}

Index unflatten_index(const Dim& position, std::span<const Dim> shape) {
  Index index(shape.size());
  const auto outermost = std::ranges::find_if(shape, [](const Dim& dim) { return dim != 1; });
  const int64_t first = outermost - shape.begin();
  Dim rest = position;
  for (int64_t axis = std::ssize(shape) - 1; axis > first; --axis) {
    index[axis] = mod(rest, shape[axis]);
    rest = floor_div(rest, shape[axis]);
  }
  if (outermost != shape.end()) index[first] = rest;
  return index;
}

Index reshape_index(std::span<const Dim> index, std::span<const Dim> from,
                    std::span<const Dim> to) {
  // Leading groups of axes with equal sizes are independent of what follows. Taking them apart
  // avoids divisions that no rule could remove, such as (batch*seq + s) / seq.
  for (size_t i = 1; i < from.size(); ++i) {
    for (size_t j = 1; j < to.size(); ++j) {
      if (element_count(from.subspan(i)) != element_count(to.subspan(j))) continue;
      Index result = reshape_index(index.first(i), from.first(i), to.first(j));
      const Index inner = reshape_index(index.subspan(i), from.subspan(i), to.subspan(j));
      result.insert(result.end(), inner.begin(), inner.end());
      return result;
    }
  }
  return unflatten_index(flatten_index(index, from), to);
}

Ints identity_permutation(int64_t rank) {
  Ints permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  return permutation;
}

Ints inverse_permutation(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (int64_t axis = 0; axis < std::ssize(permutation); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const Dim& dim : shape) text += (text.empty() ? "" : ", ") + to_string(dim);
  return '[' + text + ']';
}

std::string to_string(const TensorType& type) {
  return std::string(info(type.dtype).name) + to_string(type.shape);
}

}  // namespace tenon
