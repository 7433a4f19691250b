// What the codegen half and the runtime half agree on.
#pragma once

#include <cstdint>
#include <string_view>

#include "tenon/abi/execution.h"

namespace tenon::c99 {

// The payload is C source that starts with this line, and defines an sdk::c::LaunchFunction.
inline constexpr std::string_view kPayloadFormat = "/* Tenon's c target, format 2 */\n";

// In stored artifacts of format 1, a kernel is one task and has no scratch memory.
inline constexpr std::string_view kPayloadFormat1 = "/* Tenon's c target, format 1 */\n";
using LaunchFunction1 = uint32_t (*)(uint32_t entry, const TenonSlice* buffers,
                                     const int64_t* dims);

}  // namespace tenon::c99
