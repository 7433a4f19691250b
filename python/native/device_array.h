// A tensor in a buffer on a model's device.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "bindings.h"
#include "tenon/abi/dtype.h"
#include "tenon/abi/runtime_api.h"

namespace tenon::python {

class DeviceArray {
 public:
  // Uninitialised. `target` is as tenon_buffer_create's.
  DeviceArray(const abi::Model& model, const char* target, DType dtype,
              std::span<const int64_t> shape);

  // Valid until this moves or shrinks.
  DLTensor tensor() const;
  // Keeps the first elements.
  void shrink(std::span<const int64_t> shape) { shape_.assign(shape.begin(), shape.end()); }

  // Both copy all of it.
  void write(const void* from);
  nb::object to_numpy() const;

 private:
  size_t bytes() const;

  DType dtype_;
  std::vector<int64_t> shape_;
  DLTensor tensor_{};
  std::shared_ptr<TenonBuffer> buffer_;
};

}  // namespace tenon::python
