#include "arrays.h"

#include <nanobind/ndarray.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>

#include "device_array.h"
#include "errors.h"
#include "interpreter.h"
#include "tenon/abi/memory_kinds.h"

namespace tenon::python {
namespace {

// In the order of DType. NumPy has no bfloat16 of its own.
constexpr std::array<int, kDTypes.size() - 1> kNumpyTypes{
    NPY_BOOL,   NPY_INT8,   NPY_INT16,  NPY_INT32,   NPY_INT64,   NPY_UINT8,
    NPY_UINT16, NPY_UINT32, NPY_UINT64, NPY_FLOAT32, NPY_FLOAT64, NPY_FLOAT16};

nb::object take(PyObject* created) {
  if (created == nullptr) throw nb::python_error();
  return nb::steal(created);
}

PyArrayObject* as_numpy(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

// A new reference, which NumPy's constructors take over.
PyArray_Descr* descriptor_of(DType dtype) {
  if (dtype != DType::BF16) return PyArray_DescrFromType(kNumpyTypes[static_cast<size_t>(dtype)]);
  const nb::object type = nb::module_::import_("ml_dtypes").attr("bfloat16");
  return PyArray_DescrFromTypeObject(type.ptr());
}

[[noreturn]] void refuse_type(std::string_view name) {
  throw InputError(fmt::format(
      "has type {}; give an array of bool, of integers or of floats of 16 to 64 bits", name));
}

DType element_type(nb::handle array) {
  const PyArray_Descr* descriptor = PyArray_DESCR(as_numpy(array));
  const auto find = [&](uint8_t code) {
    const auto bits = static_cast<uint8_t>(8 * PyArray_ITEMSIZE(as_numpy(array)));
    return find_dtype(DLDataType{code, bits, 1});
  };
  const int type = descriptor->type_num;
  std::optional<DType> dtype;
  if (PyTypeNum_ISFLOAT(type)) dtype = find(kDLFloat);
  if (PyTypeNum_ISSIGNED(type)) dtype = find(kDLInt);
  if (PyTypeNum_ISUNSIGNED(type)) dtype = find(kDLUInt);
  if (PyTypeNum_ISBOOL(type)) dtype = DType::Bool;
  if (dtype) return *dtype;
  const nb::str name(nb::getattr(array, "dtype"));
  if (name.c_str() != info(DType::BF16).numpy_name) refuse_type(name.c_str());
  return DType::BF16;
}

bool is_in_host_memory(const DLTensor& tensor) { return is_host_memory(tensor.device); }

bool is_on_cuda_device(nb::handle value) {
  if (!nb::hasattr(value, "__dlpack_device__")) return false;
  const int type = nb::cast<int>(nb::int_(value.attr("__dlpack_device__")()[0]));
  return type == kDLCUDA || type == kDLCUDAManaged;
}

// Has the producer put its pending work on the tensor before the legacy default stream, which a
// session's stream follows. Given no stream, as by nanobind, PyTorch orders nothing.
nb::object export_after_pending_work(nb::handle value) {
  constexpr int kLegacyDefaultStream = 1;
  const nb::object export_tensor = value.attr("__dlpack__");
  try {
    return export_tensor(nb::arg("stream") = kLegacyDefaultStream,
                         nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    // The protocol's way to tell a producer from before DLPack 1.0.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return export_tensor(nb::arg("stream") = kLegacyDefaultStream);
}

// The value itself, unless its export needs a stream; then its capsule.
nb::object dlpack_source(nb::handle value) {
  try {
    return is_on_cuda_device(value) ? export_after_pending_work(value) : nb::borrow(value);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw InputError(fmt::format("cannot be shared by DLPack: {}", nb::str(error.value()).c_str()));
  }
}

// A NumPy array over the tensor's memory, which it does not keep alive.
nb::object numpy_view(const DLTensor& tensor) {
  const std::optional<DType> dtype = find_dtype(tensor.dtype);
  if (!dtype)
    refuse_type(fmt::format("{} bits of DLPack code {}", tensor.dtype.bits, tensor.dtype.code));
  std::vector<npy_intp> strides;
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.ndim; ++axis) {
    strides.push_back(tensor.strides[axis] * size_of(*dtype));
  }
  return take(PyArray_NewFromDescr(&PyArray_Type, descriptor_of(*dtype), tensor.ndim, tensor.shape,
                                   strides.empty() ? nullptr : strides.data(),
                                   static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
                                   NPY_ARRAY_WRITEABLE, nullptr));
}

bool is_untyped(nb::handle value) {
  PyObject* object = value.ptr();
  return PyList_Check(object) || PyTuple_Check(object) || PyLong_Check(object) ||
         PyFloat_CheckExact(object);
}

nb::object make_numpy_array(nb::handle value, std::optional<DType> wanted) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  nb::object array;
  try {
    array = numpy.attr("asarray")(value);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw InputError(fmt::format("is no array: {}", nb::str(error.value()).c_str()));
  }
  if (PyArray_ISOBJECT(as_numpy(array))) refuse_type(nb::inst_name(value).c_str());
  if (!wanted || !is_untyped(value)) return array;
  element_type(array);
  const nb::object cast = take(PyArray_CastToType(as_numpy(array), descriptor_of(*wanted), 0));
  const bool fits = is_float(*wanted) || nb::cast<bool>(numpy.attr("array_equal")(cast, array));
  return fits ? cast : array;
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

Array::Array(nb::object object, const DLTensor& tensor)
    : object_(std::move(object)),
      shape_(tensor.shape, tensor.shape + tensor.ndim),
      tensor_(tensor) {
  tensor_.shape = shape_.data();
}

Array Array::of_numpy(nb::object array) {
  PyArrayObject* numpy = as_numpy(array);
  const DLTensor tensor{.data = PyArray_DATA(numpy),
                        .device = {kDLCPU, 0},
                        .ndim = PyArray_NDIM(numpy),
                        .dtype = info(element_type(array)).dlpack,
                        .shape = PyArray_DIMS(numpy)};
  return {std::move(array), tensor};
}

Array Array::of_device_array(nb::handle array) {
  return {nb::borrow(array), nb::cast<const DeviceArray&>(array).tensor()};
}

template <typename Imported>
std::optional<Array> Array::of_dlpack(nb::handle value) {
  if (nb::isinstance<DeviceArray>(value)) return of_device_array(value);
  auto imported = std::make_unique<Imported>();
  if (!nb::try_cast(dlpack_source(value), *imported, false)) return std::nullopt;
  const nb::dlpack::dtype dtype = imported->dtype();
  const DLTensor tensor{
      .data = imported->data_handle(),
      .device = {static_cast<DLDeviceType>(imported->device_type()), imported->device_id()},
      .ndim = static_cast<int>(imported->ndim()),
      .dtype = {dtype.code, dtype.bits, dtype.lanes},
      .shape = const_cast<int64_t*>(imported->shape_ptr()),
      .strides = const_cast<int64_t*>(imported->stride_ptr()),
      .byte_offset = imported->byte_offset()};
  nb::capsule owner(imported.release(),
                    [](void* held) noexcept { delete static_cast<Imported*>(held); });
  if (!is_in_host_memory(tensor)) return Array(std::move(owner), tensor);
  nb::object view = numpy_view(tensor);
  if (PyArray_SetBaseObject(as_numpy(view), owner.release().ptr()) < 0) throw nb::python_error();
  return of_numpy(std::move(view));
}

Array Array::to_read(nb::handle value, std::optional<DType> wanted) {
  std::optional<Array> array;
  if (PyArray_Check(value.ptr())) {
    array = of_numpy(nb::borrow(value));
  } else {
    array = of_dlpack<nb::ndarray<nb::ro>>(value);
    if (!array) array = of_numpy(make_numpy_array(value, wanted));
  }
  if (!is_in_host_memory(array->tensor_) || PyArray_ISCARRAY_RO(as_numpy(array->object_))) {
    return std::move(*array);
  }
  PyArray_Descr* native = descriptor_of(element_type(array->object_));
  return of_numpy(take(PyArray_FromArray(as_numpy(array->object_), native, NPY_ARRAY_CARRAY_RO)));
}

Array Array::to_write(nb::handle value) {
  std::optional<Array> array =
      PyArray_Check(value.ptr()) ? of_numpy(nb::borrow(value)) : of_dlpack<nb::ndarray<>>(value);
  if (!array ||
      (is_in_host_memory(array->tensor_) && !PyArray_ISCARRAY(as_numpy(array->object_)))) {
    throw InputError("must be an array that is writable, aligned, dense and row-major");
  }
  return std::move(*array);
}

Array Array::allocate(DType dtype, std::span<const int64_t> shape) {
  return of_numpy(take(PyArray_NewFromDescr(&PyArray_Type, descriptor_of(dtype), std::ssize(shape),
                                            shape.data(), nullptr, nullptr, 0, nullptr)));
}

Array Array::adopt(DType dtype, std::span<const int64_t> shape, Memory memory) {
  void* data = memory.get();
  nb::capsule owner(memory.release(), [](void* held) noexcept { std::free(held); });
  nb::object array =
      take(PyArray_NewFromDescr(&PyArray_Type, descriptor_of(dtype), std::ssize(shape),
                                shape.data(), nullptr, data, NPY_ARRAY_CARRAY, nullptr));
  PyArray_SetBaseObject(as_numpy(array), owner.release().ptr());
  return of_numpy(std::move(array));
}

void Array::require_host_memory() const {
  if (!is_in_host_memory(tensor_)) throw InputError("is not in host memory; copy it there");
}

void Array::shrink(std::span<const int64_t> shape) {
  std::ranges::copy(shape, shape_.begin());
  if (!is_in_host_memory(tensor_)) return nb::cast<DeviceArray&>(object_).shrink(shape);
  PyArray_Dims dims{shape_.data(), tensor_.ndim};
  take(PyArray_Resize(as_numpy(object_), &dims, 0, NPY_CORDER));
  tensor_.data = PyArray_DATA(as_numpy(object_));
}

nb::object copy_to_numpy(const DLTensor& tensor) {
  if (!is_in_host_memory(tensor)) fail("a tensor that is not in host memory cannot pass to Python");
  return take(PyArray_NewCopy(as_numpy(numpy_view(tensor)), NPY_CORDER));
}

}  // namespace tenon::python
