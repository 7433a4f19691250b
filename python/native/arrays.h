// Python's arrays as DLPack tensors. Everything here needs the interpreter's lock.
#pragma once

#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "bindings.h"
#include "tenon/abi/dtype.h"

namespace tenon::python {

void import_numpy();

struct FreeMemory {
  void operator()(void* memory) const noexcept { std::free(memory); }
};
using Memory = std::unique_ptr<void, FreeMemory>;

// A tensor in the memory of a Python object, which it keeps alive. What is no such tensor is an
// InputError, whose message continues a sentence that names it.
class Array {
 public:
  // Takes a NumPy array, a DeviceArray, a DLPack tensor, or anything that NumPy makes an array of.
  // It copies host memory that is not dense, aligned and in the machine's byte order. Python's
  // numbers, and lists of them, take the type `wanted` if they fit it.
  static Array to_read(nb::handle value, std::optional<DType> wanted = {});
  // Never copies.
  static Array to_write(nb::handle value);
  // An uninitialised NumPy array.
  static Array allocate(DType dtype, std::span<const int64_t> shape);
  // A NumPy array that takes over memory from malloc.
  static Array adopt(DType dtype, std::span<const int64_t> shape, Memory memory);

  // Valid for as long as this, even if it is moved.
  const DLTensor& tensor() const { return tensor_; }
  std::span<const int64_t> shape() const { return shape_; }
  // A NumPy array, if the tensor is in host memory.
  const nb::object& object() const { return object_; }

  void require_host_memory() const;

  // Cuts an allocated array down to its first elements.
  void shrink(std::span<const int64_t> shape);

  Array(Array&&) = default;
  Array& operator=(Array&&) = default;

 private:
  Array(nb::object object, const DLTensor& tensor);
  static Array of_numpy(nb::object array);
  static Array of_device_array(nb::handle array);
  template <typename Imported>
  static std::optional<Array> of_dlpack(nb::handle value);

  nb::object object_;
  // Another thread may reshape the object.
  std::vector<int64_t> shape_;
  DLTensor tensor_;
};

// A NumPy array that owns its elements, from a tensor in host memory.
nb::object copy_to_numpy(const DLTensor& tensor);

}  // namespace tenon::python
