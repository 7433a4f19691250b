// Runs a kernel as a GPU would, one thread at a time.
#pragma once

#include <cstdint>
#include <functional>

#include "program.h"

namespace tenon::emulator {

struct Grid {
  Extent group_count;
  Extent group_size;
  unsigned subgroup_size;
  size_t dynamic_shared_bytes = 0;
};

inline uint64_t volume(Extent extent) { return uint64_t{extent.x} * extent.y * extent.z; }

// Rejects an empty grid, a workgroup past `max_threads`, and a count past `max_groups`.
void check_limits(const Grid& grid, unsigned max_threads, Extent max_groups);

// Calls `run_thread` for each thread, with the kernel's Thread set. Rejects a stray access, and a
// barrier or collective that only some threads reach. The caller runs one grid at a time.
//
// A missing barrier changes the result: shared memory starts as NaNs, a subgroup runs as far as it
// can before the next starts, and the order of threads turns round with each workgroup.
void run_grid(const Kernel& kernel, const Grid& grid, const std::function<void()>& run_thread);

}  // namespace tenon::emulator
