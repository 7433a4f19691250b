// Intrinsics that copy from a parameter to shared memory while the thread goes on.
#pragma once

namespace tenon::sdk::gpu {

// Each has two places, the destination and the source, which are aligned to its size. If its Bool
// operand is false it writes zeros, and the source may be out of bounds.
inline constexpr const char* kCopy4Bytes = "copy_4_bytes";
inline constexpr const char* kCopy16Bytes = "copy_16_bytes";
// Makes a group of the copies that the thread has started since its last group, even if none.
inline constexpr const char* kGroupCopies = "group_copies";
// Waits until only as many of the thread's groups as its operand says, the newest, are unfinished.
// That is an I32 literal. Other threads see the copies after a barrier.
inline constexpr const char* kAwaitCopies = "await_copies";

}  // namespace tenon::sdk::gpu
