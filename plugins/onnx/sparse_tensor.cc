#include "sparse_tensor.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/sdk/frontend/sparse.h"

namespace tenon::onnx {

// Of two values at one place, the later stays.
SparseTensor::SparseTensor(const Tensor& values, const Tensor& indices, Ints shape)
    : shape_(std::move(shape)) {
  if (std::ranges::any_of(shape_, [](int64_t size) { return size < 0; }))
    fail("its shape {} has a negative size", to_string(to_dims(shape_)));
  const Ints flat{element_count(to_dims(shape_)).constant()};
  const Ints& extents = indices.shape().size() == 2 ? shape_ : flat;
  if (indices.dtype() != DType::I64 || indices.size() != values.size() * std::ssize(extents)) {
    fail("its indices {} do not fit its {} values", to_string(indices.type()), values.size());
  }
  // Positions, and the negated numbers of their values.
  std::vector<std::pair<int64_t, int64_t>> entries;
  auto coordinate = indices.elements<int64_t>().begin();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      if (*coordinate < 0 || *coordinate >= extent)
        fail("its index {} is out of range", *coordinate);
      position = (position * extent) + *coordinate++;
    }
    entries.emplace_back(position, -i);
  }
  std::ranges::sort(entries);
  const auto position_of = &std::pair<int64_t, int64_t>::first;
  entries.erase(std::ranges::unique(entries, {}, position_of).begin(), entries.end());

  positions_ = Tensor::make(DType::I64, {std::ssize(entries)}, [&](void* memory) {
    std::ranges::transform(entries, static_cast<int64_t*>(memory), position_of);
  });
  const int64_t width = size_of(values.dtype());
  values_ = Tensor::make(values.dtype(), {std::ssize(entries)}, [&](void* memory) {
    auto* to = static_cast<std::byte*>(memory);
    for (const auto& [position, number] : entries)
      to = std::ranges::copy(values.bytes().subspan(-number * width, width), to).out;
  });
}

Tensor SparseTensor::dense() const {
  // A few bytes of a file must not be able to ask for all of the machine's memory.
  constexpr int64_t kMostDenseBytes = int64_t{1} << 30;
  const TensorType type{values_.dtype(), to_dims(shape_)};
  if (type.bytes().constant() > kMostDenseBytes) {
    fail("a sparse {} cannot be made dense in {} bytes; save it as a dense tensor", to_string(type),
         kMostDenseBytes);
  }
  return frontend::dense_tensor(values_, positions_, shape_);
}

Value SparseTensor::add_to(Graph& graph) const {
  constexpr int64_t kLeastDenseBytes = 16 << 10;
  const int64_t dense_bytes = TensorType{values_.dtype(), to_dims(shape_)}.bytes().constant();
  const bool stays = shape_.size() == 2 && is_float(values_.dtype()) && values_.size() > 0 &&
                     dense_bytes >= kLeastDenseBytes &&
                     std::ssize(values_.bytes()) + std::ssize(positions_.bytes()) < dense_bytes;
  return stays ? frontend::sparse_constant(graph, values_, positions_, shape_)
               : graph.add_constant(dense());
}

}  // namespace tenon::onnx
