// NumPy's .npz format: a zip archive with a member KEY.npy for each array.
#pragma once

#include <string_view>

#include "array.h"
#include "tenon/support/atomic_file.h"

namespace tenon::cli {

bool is_npz(std::string_view file);

// Errors leave naming the file to the caller.
NamedArrays parse_npz(std::string_view file);

// As numpy.savez does. The same arrays give the same bytes.
void write_npz(const NamedArrays& arrays, const AtomicFile& file);

}  // namespace tenon::cli
