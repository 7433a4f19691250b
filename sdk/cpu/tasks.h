// Dividing a kernel's work into tasks for the thread pool.
#pragma once

#include "tenon/sdk/kernel_writer.h"

namespace tenon::cpu {

// Runs `body` for every point in `extents`, in tasks of neighbouring points. `cycles` is a rough
// cost of one point: a task is worth handing to another thread, and a small kernel is one task.
void for_each_point(loop::Builder& b, const Shape& extents, int64_t cycles,
                    const std::function<void(const Index&)>& body);

// Calls `body` with the size of the `tile`th tile of [0, extent): once for all whole tiles, and
// once for a partial last one if there may be one.
void with_tile_size(loop::Builder& b, const Dim& tile, int64_t size, const Dim& extent,
                    const std::function<void(const Dim& size)>& body);

// The `chunk`th vector of [0, extent).
void vector_at(loop::Builder& b, const Dim& chunk, int64_t lanes, const Dim& extent,
               const std::function<void(const Dim& position)>& body);

// Adds the kernel to the program, with one task for each iteration of its parallel loop.
Program::Launch& launch(sdk::KernelWriter&& writer);

}  // namespace tenon::cpu
