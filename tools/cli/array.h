// A tensor in the host's memory.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tenon/abi/dtype.h"

namespace tenon::cli {

// Dense, row-major and in this machine's byte order. Copies share their bytes.
class Array {
 public:
  // The elements are left uninitialised.
  Array(DType dtype, std::vector<int64_t> shape);
  Array(DType dtype, std::vector<int64_t> shape, std::shared_ptr<std::byte> data);
  // As NumPy holds strings: U32 code points along one more axis, padded with zeros.
  static Array of_texts(std::vector<int64_t> shape, const std::vector<std::string>& texts);

  DType dtype() const { return dtype_; }
  bool holds_texts() const { return holds_texts_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  std::span<std::byte> bytes() const { return {data_.get(), static_cast<size_t>(byte_count_)}; }
  // T must be the type of an element.
  template <typename T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data_.get()), static_cast<size_t>(byte_count_) / sizeof(T)};
  }
  const std::shared_ptr<std::byte>& owner() const { return data_; }

 private:
  DType dtype_;
  bool holds_texts_ = false;
  std::vector<int64_t> shape_;
  int64_t byte_count_;
  std::shared_ptr<std::byte> data_;
};

struct NamedArray {
  std::string name;
  Array array;
};
using NamedArrays = std::vector<NamedArray>;

// A size that is negative or overflows is an error.
int64_t byte_count(DType dtype, std::span<const int64_t> shape);

}  // namespace tenon::cli
