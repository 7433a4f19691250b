// The registry's values as Python's. Both directions need the interpreter's lock.
//
//   None, int, float   the same
//   bytes              bytes, from a str too, which gives UTF-8
//   a pointer          a capsule
//   a tensor           a NumPy array, from any array
//   a list             a list, from a tuple too
#pragma once

#include <map>
#include <optional>
#include <string>

#include "bindings.h"
#include "tenon/abi/call.h"
#include "tenon/ir/tensor.h"

namespace tenon::python {

// Copies, since a value may not outlive its call.
nb::object to_python(const TenonValue& value);

// Shares the object's memory.
abi::Value from_python(nb::handle object);

// As Array::to_read, for a tensor in host memory.
Tensor to_tensor(nb::handle value, std::optional<DType> wanted = {});

// By the inputs' names.
std::map<std::string, Tensor> to_tensors(const nb::dict& arrays);

}  // namespace tenon::python
