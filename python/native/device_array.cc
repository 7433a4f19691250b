#include "device_array.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <numeric>

#include "arrays.h"
#include "errors.h"

namespace tenon::python {
namespace {

nb::tuple shape_tuple(const DeviceArray& array) {
  const DLTensor tensor = array.tensor();
  nb::list sizes;
  for (const int64_t size : std::span(tensor.shape, tensor.ndim)) sizes.append(size);
  return nb::tuple(sizes);
}

std::string_view dtype_name(const DeviceArray& array) {
  return info(find_dtype(array.tensor().dtype).value()).numpy_name;
}

// Runs have ended by the time that Python has their outputs, so no stream need wait.
nb::ndarray<> export_by_dlpack(const DeviceArray& array, const nb::kwargs& options) {
  const DLTensor tensor = array.tensor();
  if (tensor.device.device_type == kDLExtDev) {
    throw nb::buffer_error(
        "DLPack has no name for this device's memory; copy the array with numpy()");
  }
  if (options.contains("copy") && options["copy"].ptr() == Py_True) {
    throw nb::buffer_error("a DeviceArray is exported only without a copy");
  }
  const std::vector<size_t> shape(tensor.shape, tensor.shape + tensor.ndim);
  return {tensor.data,
          shape.size(),
          shape.data(),
          nb::find(array),
          nullptr,
          {tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes},
          tensor.device.device_type,
          tensor.device.device_id};
}

// Memory that the caller owns.
nb::ndarray<> cuda_capsule(uintptr_t address, const std::vector<size_t>& shape,
                           const std::string& dtype, int device) {
  const std::optional<DType> known = find_dtype(dtype);
  if (!known) throw InputError(fmt::format("no tensor on a device has the type {}", dtype));
  const DLDataType type = info(*known).dlpack;
  return {
      reinterpret_cast<void*>(address),   shape.size(), shape.data(), nb::int_(address), nullptr,
      {type.code, type.bits, type.lanes}, kDLCUDA,      device};
}

void copy_from_host(DeviceArray& array, nb::handle value) {
  const Array source = about("array to copy to", "a device", [&] { return Array::to_read(value); });
  const DLTensor own = array.tensor();
  source.require_host_memory();
  if (find_dtype(source.tensor().dtype) != find_dtype(own.dtype) ||
      !std::ranges::equal(source.shape(), std::span(own.shape, own.ndim))) {
    throw InputError("the two arrays differ in type or shape");
  }
  array.write(source.tensor().data);
}

}  // namespace

DeviceArray::DeviceArray(const abi::Model& model, const char* target, DType dtype,
                         std::span<const int64_t> shape)
    : dtype_(dtype), shape_(shape.begin(), shape.end()) {
  tensor_.dtype = info(dtype).dlpack;
  tensor_ = tensor();
  TenonBuffer* created = nullptr;
  abi::perform(tenon_buffer_create, model.get(), target, &tensor_, &created);
  buffer_.reset(created, tenon_buffer_destroy);
}

DLTensor DeviceArray::tensor() const {
  DLTensor current = tensor_;
  current.ndim = static_cast<int>(shape_.size());
  current.shape = const_cast<int64_t*>(shape_.data());
  return current;
}

size_t DeviceArray::bytes() const {
  return std::reduce(shape_.begin(), shape_.end(), size_of(dtype_), std::multiplies());
}

void DeviceArray::write(const void* from) {
  const WithoutGil released;
  abi::perform(tenon_buffer_write, buffer_.get(), from, bytes());
}

nb::object DeviceArray::to_numpy() const {
  const Array copy = Array::allocate(dtype_, shape_);
  {
    const WithoutGil released;
    abi::perform(tenon_buffer_read, buffer_.get(), copy.tensor().data, bytes());
  }
  return copy.object();
}

void bind_device_array(nb::module_& module) {
  module.def("cuda_capsule", cuda_capsule);
  nb::class_<DeviceArray>(module, "DeviceArray", "A tensor on a model's device.")
      .def_prop_ro("shape", shape_tuple)
      .def_prop_ro("dtype", dtype_name)
      .def("numpy", &DeviceArray::to_numpy, "Returns a copy in host memory.")
      .def("_write", copy_from_host)
      .def(
          "_address",
          [](const DeviceArray& array) { return reinterpret_cast<uintptr_t>(array.tensor().data); })
      .def("__array__",
           [](const DeviceArray& array, const nb::args&, const nb::kwargs& options) {
             if (options.contains("copy") && options["copy"].ptr() == Py_False)
               throw nb::value_error("a DeviceArray reaches NumPy only by a copy");
             return array.to_numpy();
           })
      .def("__dlpack__", export_by_dlpack)
      .def("__dlpack_device__",
           [](const DeviceArray& array) {
             return nb::make_tuple(static_cast<int>(array.tensor().device.device_type),
                                   array.tensor().device.device_id);
           })
      .def("__repr__", [](const DeviceArray& array) {
        const DLTensor tensor = array.tensor();
        return fmt::format("<tenon.DeviceArray {}[{}]>", dtype_name(array),
                           fmt::join(tensor.shape, tensor.shape + tensor.ndim, ", "));
      });
}

}  // namespace tenon::python
