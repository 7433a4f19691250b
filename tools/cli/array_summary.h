// Arrays at a glance.
#pragma once

#include "array.h"

namespace tenon::cli {

// "float32 [1, 1000]".
std::string describe_type(const Array& array);

// Its type, its first and last elements, and their range and mean.
void print_summary(const NamedArray& named);
// The same for an array that stands for `texts`.
void print_texts(const NamedArray& named, const std::vector<std::string>& texts);

}  // namespace tenon::cli
