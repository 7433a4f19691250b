// For a language whose only types are Bool, I32, U32 and F32, as in WGSL and OpenGL ES.
#pragma once

#include "tenon/ir/kernel.h"

namespace tenon::sdk::gpu {

// Intrinsics that atomically And or Or a U32 into the word at their place. Threads store their own
// 8- or 16-bit elements with these, since the rest of the word may be another's.
inline constexpr const char* kAndIntoWord = "and_into_word";
inline constexpr const char* kOrIntoWord = "or_into_word";

// Takes a legal kernel without F16 or F64, and gives one with the same results and the same bytes
// in memory. Its buffers of other integers are of U32, and each must reach to the end of its last
// word. A 64-bit value is two words, and indices have 32 bits.
loop::Kernel in_words(const loop::Kernel& kernel);

// Whether those intrinsics write to the buffer.
bool is_written_atomically(const loop::Kernel& kernel, loop::BufferId buffer);

}  // namespace tenon::sdk::gpu
