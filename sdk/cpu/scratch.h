// Where a kernel's scratch buffers lie in the block that each worker has.
#pragma once

#include <map>

#include "tenon/ir/kernel.h"

namespace tenon::cpu {

inline constexpr int64_t kCacheLineBytes = 64;

struct ScratchLayout {
  std::map<loop::BufferId, int64_t> offsets;
  int64_t bytes = 0;
};

inline ScratchLayout lay_out_scratch(const loop::Kernel& kernel) {
  ScratchLayout layout;
  for (loop::BufferId id = 0; id < kernel.buffers.size(); ++id) {
    const loop::Buffer& buffer = kernel.buffers[id];
    if (buffer.scope != loop::Scope::Scratch) continue;
    layout.offsets[id] = layout.bytes;
    layout.bytes +=
        ceil_div(buffer.size * size_of(buffer.dtype), kCacheLineBytes).constant() * kCacheLineBytes;
  }
  return layout;
}

}  // namespace tenon::cpu
