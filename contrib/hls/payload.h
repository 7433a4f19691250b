// What the codegen half and the simulation agree on.
#pragma once

#include <string_view>

namespace tenon::hls {

// The payload is C++ that starts with this line, and defines an sdk::c::LaunchFunction.
inline constexpr std::string_view kPayloadFormat = "/* Tenon's hls target, format 1 */\n";

}  // namespace tenon::hls
