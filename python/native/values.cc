#include "values.h"

#include <nanobind/stl/string.h>

#include "arrays.h"
#include "errors.h"
#include "interpreter.h"
#include "tenon/ir/wire.h"

namespace tenon::python {
namespace {

constexpr const char* kPointerName = "tenon.pointer";
// A list may hold itself.
constexpr int kDeepestList = 64;

abi::Value tensor_value(nb::handle object) {
  return wire::encode_tensor(
      about("value of type", nb::inst_name(object).c_str(), [&] { return to_tensor(object); }));
}

abi::Value nested_value(nb::handle object, int depth) {
  PyObject* raw = object.ptr();
  if (object.is_none()) return {};
  if (PyLong_Check(raw)) {
    const int64_t integer = PyLong_AsLongLong(raw);
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return abi::Value::integer(integer);
  }
  if (PyFloat_Check(raw)) return abi::Value::real(PyFloat_AsDouble(raw));
  if (PyUnicode_Check(raw)) return nested_value(object.attr("encode")(), depth);
  if (PyBytes_Check(raw)) {
    return abi::Value::bytes(PyBytes_AsString(raw), PyBytes_Size(raw), share(nb::borrow(object)));
  }
  if (PyCapsule_IsValid(raw, kPointerName) != 0) {
    return abi::Value::pointer(PyCapsule_GetPointer(raw, kPointerName));
  }
  if (!PyList_Check(raw) && !PyTuple_Check(raw)) return tensor_value(object);
  if (depth == kDeepestList) fail("lists may be nested at most {} deep", kDeepestList);
  std::vector<abi::Value> items;
  for (const nb::handle item : object) items.push_back(nested_value(item, depth + 1));
  return abi::Value::list(std::move(items));
}

}  // namespace

Tensor to_tensor(nb::handle value, std::optional<DType> wanted) {
  const Array array = Array::to_read(value, wanted);
  array.require_host_memory();
  return {find_dtype(array.tensor().dtype).value(),
          Ints(array.shape().begin(), array.shape().end()), array.tensor().data,
          share(array.object())};
}

std::map<std::string, Tensor> to_tensors(const nb::dict& arrays) {
  std::map<std::string, Tensor> tensors;
  for (const auto& entry : arrays) {
    const auto name = nb::cast<std::string>(entry.first);
    tensors[name] = about("input", name, [&] { return to_tensor(entry.second); });
  }
  return tensors;
}

nb::object to_python(const TenonValue& value) {
  switch (value.kind) {
    case TENON_VALUE_NONE: return nb::none();
    case TENON_VALUE_INTEGER: return nb::int_(value.as.integer);
    case TENON_VALUE_REAL: return nb::float_(value.as.real);
    case TENON_VALUE_BYTES: return nb::bytes(value.as.bytes, value.size);
    case TENON_VALUE_TENSOR: return copy_to_numpy(*value.as.tensor);
    case TENON_VALUE_POINTER:
      if (value.as.pointer == nullptr) return nb::none();
      return nb::capsule(value.as.pointer, kPointerName);
    case TENON_VALUE_LIST: {
      nb::list items;
      for (size_t i = 0; i < value.size; ++i) items.append(to_python(value.as.items[i]));
      return items;
    }
    default: fail("a value of kind {} cannot pass to Python", value.kind);
  }
}

abi::Value from_python(nb::handle object) { return nested_value(object, 0); }

}  // namespace tenon::python
