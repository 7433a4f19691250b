// What a shader must ask of the driver and GLSL cannot say. It is added at load, since some of it
// depends on the device.
#pragma once

#include "payload.h"
#include "runtime/physical_device.h"
#include "spirv_words.h"

namespace tenon::vulkan {

// Part of a pipeline cache's key, and so to be raised whenever `code_for` gives other code.
inline constexpr std::string_view kShaderModesVersion = "1";

// The device must have met the program's requirements.
Spirv code_for(const PhysicalDevice& device, const Shader& shader);

}  // namespace tenon::vulkan
