// VK_KHR_cooperative_matrix as a matrix unit.
//
// Debian 12's glslang knows only the NVIDIA extension that it grew out of. So shaders are written
// with that one, and their SPIR-V is translated.
#pragma once

#include "spirv_words.h"
#include "tenon/sdk/gpu/limits.h"
#include "tenon/sdk/printer/dialect.h"

namespace tenon::vulkan {

// `shape` is the attribute `matrix-shape`. If it is empty, there is no unit.
sdk::gpu::MatrixUnit matrix_unit_of(const std::string& shape, const sdk::gpu::Limits& limits);

// Adds the unit's intrinsics, and returns what must stand before a kernel that has them.
std::string_view add_matrix_intrinsics(sdk::Dialect& dialect);

// Code without matrices is returned as it is.
Spirv with_standard_matrices(Spirv code, const sdk::gpu::OpaqueFragments& shape);

}  // namespace tenon::vulkan
