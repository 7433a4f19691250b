#include "tenon/sdk/cpu/tasks.h"

#include <algorithm>

#include "tenon/sdk/cpu/scratch.h"
#include "tenon/sdk/cpu/sizes.h"

namespace tenon::cpu {

void for_each_point(loop::Builder& b, const Shape& extents, int64_t cycles,
                    const std::function<void(const Index&)>& body) {
  constexpr int64_t kCyclesPerTask = 4096;
  // A task takes all of the axes after `split`, and a chunk of that one.
  int64_t chunk = std::max<int64_t>(kCyclesPerTask / std::max<int64_t>(cycles, 1), 1);
  int64_t split = std::ssize(extents) - 1;
  for (; split >= 0 && extents[split].bounds().max <= chunk; --split) {
    chunk /= std::max<int64_t>(extents[split].bounds().max, 1);
  }
  if (split < 0) {
    b.serial("i", extents, body);
    return;
  }
  if (!extents[split].is_open()) chunk = even_size(most(extents[split]), chunk);

  Shape tasks(extents.begin(), extents.begin() + split + 1);
  tasks.back() = ceil_div(tasks.back(), chunk);
  b.loop(loop::LoopKind::Parallel, "task", element_count(tasks), [&](const Dim& task) {
    const Index outer = unflatten_index(task, tasks);
    const Dim first = outer.back() * chunk;
    Shape within(extents.begin() + split, extents.end());
    within.front() = min(within.front() - first, chunk);
    b.serial("i", within, [&](const Index& inner) {
      Index point(outer.begin(), outer.end() - 1);
      point.push_back(first + inner.front());
      point.insert(point.end(), inner.begin() + 1, inner.end());
      body(point);
    });
  });
}

void with_tile_size(loop::Builder& b, const Dim& tile, int64_t size, const Dim& extent,
                    const std::function<void(const Dim&)>& body) {
  const Dim rest = mod(extent, size);
  if (rest == 0) {
    body(size);
  } else if (provably_less(extent, size)) {
    body(extent);
  } else {
    b.branch(b.less(tile, floor_div(extent, size)), [&] { body(size); }, [&] { body(rest); });
  }
}

void vector_at(loop::Builder& b, const Dim& chunk, int64_t lanes, const Dim& extent,
               const std::function<void(const Dim&)>& body) {
  with_tile_size(b, chunk, lanes, extent, [&](const Dim& active) {
    b.vector(lanes, active, [&](const Dim& lane) { body(chunk * lanes + lane); });
  });
}

Program::Launch& launch(sdk::KernelWriter&& writer) {
  const sdk::ProgramBuilder& program = writer.program();
  Program::Launch& step = std::move(writer).launch();
  const loop::Kernel& kernel = program.kernels()[step.entry];
  step.grid = {1};
  for (const loop::Statement& statement : kernel.body) {
    const auto* outer = std::get_if<loop::For>(&statement);
    if (outer != nullptr && outer->kind == loop::LoopKind::Parallel) step.grid = {outer->extent};
  }
  step.scratch_bytes = lay_out_scratch(kernel).bytes;
  return step;
}

}  // namespace tenon::cpu
