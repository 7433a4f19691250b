#include "tenon/ir/tensor.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "tenon/abi/error.h"
#include "tenon/ir/cast.h"

namespace tenon {
namespace {

template <typename T>
Scalar to_scalar(T value) {
  if constexpr (FloatElement<T>) {
    return static_cast<double>(value);
  } else {
    return static_cast<int64_t>(value);
  }
}

template <typename T>
T from_scalar(Scalar value) {
  return std::visit([](auto held) { return cast_element<T>(held); }, value);
}

int64_t checked_size(const Ints& shape) {
  if (std::ranges::any_of(shape, [](int64_t dim) { return dim < 0; })) {
    fail("a tensor cannot have the shape {}", to_string(to_dims(shape)));
  }
  return element_count(to_dims(shape)).constant();
}

}  // namespace

Scalar convert(Scalar value, DType type) {
  return visit_dtype(type, [&]<typename T>(T) { return to_scalar(from_scalar<T>(value)); });
}

int64_t bits_of_short_float(DType type, Scalar value) {
  return type == DType::F16 ? std::bit_cast<uint16_t>(from_scalar<Float16>(value))
                            : std::bit_cast<uint16_t>(from_scalar<BFloat16>(value));
}

Scalar lowest(DType type) {
  return visit_dtype(type, []<typename T>(T) -> Scalar {
    if constexpr (std::is_integral_v<T>) return to_scalar(std::numeric_limits<T>::min());
    return -std::numeric_limits<double>::infinity();
  });
}

Scalar highest(DType type) {
  return visit_dtype(type, []<typename T>(T) -> Scalar {
    if constexpr (std::is_integral_v<T>) return to_scalar(std::numeric_limits<T>::max());
    return std::numeric_limits<double>::infinity();
  });
}

Tensor::Tensor(DType dtype, Ints shape, const void* data, std::shared_ptr<const void> owner)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(checked_size(shape_)),
      data_(data),
      owner_(std::move(owner)) {}

Tensor Tensor::make(DType dtype, Ints shape, const std::function<void(void*)>& fill) {
  const Dim bytes = Dim(checked_size(shape)) * size_of(dtype);
  const std::shared_ptr<void> memory(::operator new(bytes.constant()),
                                     [](void* held) { ::operator delete(held); });
  fill(memory.get());
  return {dtype, std::move(shape), memory.get(), memory};
}

Tensor Tensor::of(DType dtype, Ints shape, const std::vector<Scalar>& values) {
  if (checked_size(shape) != std::ssize(values)) {
    fail("{} values do not fill the shape {}", values.size(), to_string(to_dims(shape)));
  }
  return make(dtype, std::move(shape), [&](void* memory) {
    visit_dtype(dtype, [&]<typename T>(T) {
      std::ranges::transform(values, static_cast<T*>(memory), from_scalar<T>);
    });
  });
}

Scalar Tensor::at(int64_t position) const {
  return visit_dtype(dtype_, [&]<typename T>(T) { return to_scalar(elements<T>()[position]); });
}

Tensor Tensor::reshaped(Ints shape) const {
  Tensor result(dtype_, std::move(shape), data_, owner_);
  if (result.size_ != size_) {
    fail("cannot reshape {} to {}", to_string(type()), to_string(result.type()));
  }
  return result;
}

bool Tensor::operator==(const Tensor& other) const {
  return dtype_ == other.dtype_ && shape_ == other.shape_ &&
         (data_ == other.data_ || size_ == 0 ||
          std::memcmp(data_, other.data_, bytes().size()) == 0);
}

}  // namespace tenon
