// What the codegen half and the runtime half agree on.
#pragma once

#include <string_view>

// A payload is this line and then the text of each kernel, ended by a zero. Artifacts outlive
// plugins, so change the number whenever the format changes.
inline constexpr std::string_view kPayloadFormat = "my-plugin payload 1\n";
