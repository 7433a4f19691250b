// NumPy's .npy format: https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html
#pragma once

#include <string>
#include <string_view>

#include "array.h"

namespace tenon::cli {

// Errors leave naming the file to the caller.
Array parse_npy(std::string_view file);

// What comes before the array's bytes in its file.
std::string npy_header(const Array& array);

}  // namespace tenon::cli
