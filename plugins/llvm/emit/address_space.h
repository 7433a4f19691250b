// LLVM and lld abort the process when an allocation fails, which under `ulimit -v` it can. So the
// room for their work is checked first.
#pragma once

#include <sys/mman.h>

#include <cstddef>

#include "tenon/abi/error.h"

namespace tenon::cpu {

inline bool has_room_for(size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages != MAP_FAILED && munmap(pages, bytes) == 0;
}

inline void require_room_for(size_t bytes) {
  if (has_room_for(bytes)) return;
  fail("out of memory: generating code needs {} MiB more; raise the limit, such as `ulimit -v`",
       (bytes >> 20) + 1);
}

}  // namespace tenon::cpu
