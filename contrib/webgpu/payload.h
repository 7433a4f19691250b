// What the codegen half and the runtime halves agree on. The payload is an sdk::KernelImages with a
// WGSL module for each kernel, whose entry point is `main`.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::webgpu {

// A kernel's buffers, and then its fault flag, are bound from 0 on. This binding is a uniform
// buffer of 32-bit words: a zero, and then the kernel's dims.
inline constexpr uint32_t kUniformBinding = 255;
// They fill the 256 bytes to which a binding's offset must be aligned.
inline constexpr size_t kUniformWords = 64;

}  // namespace tenon::webgpu
