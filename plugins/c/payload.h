// What the codegen half and the runtime half agree on.
#pragma once

#include <cstdint>
#include <string_view>

#include "tenon/abi/execution.h"

namespace tenon::c99 {

// The payload is C source that starts with this line, and defines a LaunchFunction.
inline constexpr std::string_view kPayloadFormat = "/* Tenon's c target, format 2 */\n";

inline constexpr const char* kLaunchFunction = "launch";
// Runs a kernel's tasks from tasks[0] up to tasks[1]. The result is not zero if an index was out of
// range.
using LaunchFunction = uint32_t (*)(uint32_t entry, const TenonSlice* buffers, const int64_t* dims,
                                    void* scratch, const int64_t* tasks);

// In stored artifacts of format 1, a kernel is one task and has no scratch memory.
inline constexpr std::string_view kPayloadFormat1 = "/* Tenon's c target, format 1 */\n";
using LaunchFunction1 = uint32_t (*)(uint32_t entry, const TenonSlice* buffers,
                                     const int64_t* dims);

}  // namespace tenon::c99
