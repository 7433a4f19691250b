// From GLSL to SPIR-V, with no driver.
#pragma once

#include <string>
#include <vector>

#include "spirv_words.h"

namespace tenon::vulkan {

// The result is valid for Vulkan 1.2, and keeps NaN, infinities and the sign of zero.
Spirv compile_glsl(const std::string& source);

// The optional features that the code needs of a device, by their attributes' names.
std::vector<std::string> features_of(const Spirv& code);

}  // namespace tenon::vulkan
