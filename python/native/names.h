// Element types and operations, from the names that Python gives them.
#pragma once

#include <string>

#include "tenon/abi/error.h"
#include "tenon/ir/op.h"

namespace tenon::python {

inline DType dtype_named(const std::string& name) {
  if (const std::optional<DType> dtype = find_dtype(name)) return *dtype;
  fail("there is no element type '{}'", name);
}

inline Op op_named(const std::string& name) {
  if (const std::optional<Op> op = find_op(name)) return *op;
  fail("there is no operation '{}'", name);
}

}  // namespace tenon::python
