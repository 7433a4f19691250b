#include "sparse_tensor.h"

#include <algorithm>

#include "tenon/abi/error.h"

namespace tenon::onnx {

Tensor densify(const Tensor& values, const Tensor& indices, const Ints& shape) {
  // A few bytes of a file must not be able to ask for all of the machine's memory.
  constexpr int64_t kMostDenseBytes = int64_t{1} << 30;
  const TensorType type{values.dtype(), to_dims(shape)};
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }) ||
      type.bytes().constant() > kMostDenseBytes) {
    fail("a sparse {} cannot be made dense in {} bytes; save it as a dense tensor", to_string(type),
         kMostDenseBytes);
  }
  const Ints extents =
      indices.shape().size() == 2 ? shape : Ints{element_count(type.shape).constant()};
  if (indices.dtype() != DType::I64 || indices.size() != values.size() * std::ssize(extents)) {
    fail("its indices {} do not fit its {} values", to_string(indices.type()), values.size());
  }
  return Tensor::make(type.dtype, shape, [&](void* memory) {
    auto* const dense = static_cast<std::byte*>(memory);
    std::fill_n(dense, type.bytes().constant(), std::byte{0});
    const int64_t width = size_of(type.dtype);
    auto coordinate = indices.elements<int64_t>().begin();
    for (int64_t i = 0; i < values.size(); ++i) {
      int64_t position = 0;
      for (const int64_t extent : extents) {
        if (*coordinate < 0 || *coordinate >= extent)
          fail("its index {} is out of range", *coordinate);
        position = (position * extent) + *coordinate++;
      }
      std::ranges::copy(values.bytes().subspan(i * width, width), dense + (position * width));
    }
  });
}

}  // namespace tenon::onnx
