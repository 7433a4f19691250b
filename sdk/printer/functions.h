// Small helper functions in a dialect.
#pragma once

#include <string>
#include <vector>

#include "tenon/sdk/printer/dialect.h"

namespace tenon::sdk {

struct NamedValue {
  DType dtype = DType::F32;
  std::string name;
  // Empty for a parameter.
  std::string expression;
};

// A function that defines its `values` in order, and returns the last.
std::string print_function(const Dialect& dialect, const std::string& name,
                           const std::vector<NamedValue>& values);

}  // namespace tenon::sdk
