// Arrays in files.
#pragma once

#include <string>
#include <variant>

#include "array.h"

namespace tenon::cli {

// The key of the first array that numpy.savez gets without a name.
inline constexpr std::string_view kPositionalKey = "arr_0";

// A .npy file gives an Array, and a .npz file its entries. The contents decide which, not the name.
std::variant<Array, NamedArrays> load_arrays(const std::string& path);

// A file that holds one array, whatever its key.
Array load_array(const std::string& path);

// Writes a .npz file, or the one array if the path ends in .npy: whole or not at all.
void save_arrays(const NamedArrays& arrays, const std::string& path);

}  // namespace tenon::cli
