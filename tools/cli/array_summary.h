// Arrays at a glance.
#pragma once

#include "array.h"

namespace tenon::cli {

// "float32 [1, 1000]".
std::string describe_type(const Array& array);

// Its type, its first and last elements, and their range and mean.
void print_summary(const NamedArray& named);

}  // namespace tenon::cli
