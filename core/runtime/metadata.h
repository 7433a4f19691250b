// Checks an artifact's metadata while it is still a FlatBuffer.
#pragma once

#include <cstdint>
#include <span>

namespace tenon::runtime {

// Whether unpacking reads only within `metadata`, which is aligned to 8 bytes, and takes memory in
// proportion to its size.
bool can_unpack(std::span<const uint8_t> metadata);

}  // namespace tenon::runtime
