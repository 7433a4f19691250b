// Tensors whose values are known while compiling.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <variant>

#include "tenon/abi/visit_dtype.h"
#include "tenon/ir/shape.h"

namespace tenon {

// One element: a double for the float types, else an int64_t, into which a U64 wraps.
using Scalar = std::variant<int64_t, double>;

// `value` as an element of `type`, by the rules of Op::Cast.
Scalar convert(Scalar value, DType type);
// The encoding of `value` as F16 or BF16.
int64_t bits_of_short_float(DType type, Scalar value);
// The least and greatest elements; infinite for floats.
Scalar lowest(DType type);
Scalar highest(DType type);

// Immutable, so copies share their bytes.
class Tensor {
 public:
  Tensor() = default;
  // Refers to `data`, which must be aligned for its type and is kept alive by `owner`. A null owner
  // leaves that to the caller.
  Tensor(DType dtype, Ints shape, const void* data, std::shared_ptr<const void> owner);

  // Calls `fill` on uninitialised memory.
  static Tensor make(DType dtype, Ints shape, const std::function<void(void*)>& fill);
  static Tensor of(DType dtype, Ints shape, const std::vector<Scalar>& values);
  static Tensor scalar(DType dtype, Scalar value) { return of(dtype, {}, {value}); }

  DType dtype() const { return dtype_; }
  const Ints& shape() const { return shape_; }
  TensorType type() const { return {dtype_, to_dims(shape_)}; }
  int64_t size() const { return size_; }
  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(data_), static_cast<size_t>(size_ * size_of(dtype_))};
  }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  // T must be the type of an element.
  template <typename T>
  std::span<const T> elements() const {
    return {static_cast<const T*>(data_), static_cast<size_t>(size_)};
  }
  Scalar at(int64_t position) const;
  Tensor reshaped(Ints shape) const;

  // The same type and the same bits.
  bool operator==(const Tensor& other) const;

 private:
  DType dtype_ = DType::F32;
  Ints shape_{0};
  int64_t size_ = 0;
  const void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace tenon
