// What GLSL's compute shaders have in common under Vulkan and OpenGL ES.
#pragma once

#include "tenon/sdk/printer/dialect.h"

namespace tenon::sdk {

// It lacks what the API decides: how dims are passed, the kernel's frame, and extensions. Buffers
// are bound by their slots. Quotients and roots call the functions of exact_arithmetic.h.
Dialect glsl_dialect();

}  // namespace tenon::sdk
