// The functions of C's library that generated code may call without the system's loader.
#pragma once

#include <string_view>

namespace tenon::cpu {

// In the calling convention of ELF. It is null for any other name.
const void* find_c_function(std::string_view name);

}  // namespace tenon::cpu
