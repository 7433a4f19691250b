// What this machine's CPU can do, by the names of payload.h.
#pragma once

#include <string>
#include <string_view>

namespace tenon::cpu {

bool cpu_has(std::string_view feature);

// The attributes of a target for this CPU, as a JSON object.
std::string native_attributes();

}  // namespace tenon::cpu
