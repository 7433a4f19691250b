#include "runtime/batch.h"

#include <algorithm>
#include <utility>

namespace tenon::cuda {

void Batch::clear() {
  steps_.clear();
  pointers_.clear();
  dims_.clear();
}

void Batch::for_each(const auto& launch, const auto& copy) {
  DevicePointer* pointer = pointers_.data();
  int32_t* dim = dims_.data();
  for (const Step& step : steps_) {
    const auto* kernel = std::get_if<Launch>(&step);
    if (kernel == nullptr) {
      copy(std::get<Copy>(step));
      continue;
    }
    parameters_.clear();
    for (size_t i = 0; i < kernel->pointer_count; ++i) parameters_.push_back(pointer++);
    for (size_t i = 0; i < kernel->dim_count; ++i) parameters_.push_back(dim++);
    launch(*kernel, parameters_.data());
  }
}

void Batch::submit_each(StreamHandle stream) {
  for_each(
      [&](const Launch& launch, void** parameters) {
        const auto [x, y, z] = launch.grid;
        check(driver().launch_kernel(launch.function, x, y, z, launch.threads, 1, 1, 0, stream,
                                     parameters, nullptr),
              "launch a kernel");
      },
      [&](const Copy& copy) {
        check(copy.is_upload
                  ? driver().memcpy_htod_async(copy.device, copy.host, copy.bytes, stream)
                  : driver().memcpy_dtoh_async(copy.host, copy.device, copy.bytes, stream),
              "copy to or from the device");
      });
}

// Built node by node, because a stream capture can be broken by the process's other threads.
Owned<GraphExecHandle> Batch::instantiate(const Device& device) {
  constexpr std::string_view kAction = "record a graph";
  const auto graph = device.create(kAction, driver().graph_destroy, driver().graph_create, 0);
  GraphNodeHandle last = nullptr;
  bool last_is_kernel = false;
  const auto append = [&](const auto& add_node, GraphNodeHandle after, const auto&... arguments) {
    const size_t count = after != nullptr ? 1 : 0;
    check(add_node(&last, graph.get(), count > 0 ? &after : nullptr, count, arguments...), kAction);
  };
  for_each(
      [&](const Launch& launch, void** parameters) {
        const KernelNodeParams node{.func = launch.function,
                                    .grid_dim_x = launch.grid[0],
                                    .grid_dim_y = launch.grid[1],
                                    .grid_dim_z = launch.grid[2],
                                    .block_dim_x = launch.threads,
                                    .kernel_params = parameters};
        const bool overlaps = std::exchange(last_is_kernel, true) && launch.may_start_early &&
                              driver().graph_add_dependencies != nullptr;
        GraphNodeHandle before = last;
        append(driver().graph_add_kernel_node, overlaps ? nullptr : before, &node);
        if (!overlaps) return;
        check(driver().graph_add_dependencies(graph.get(), &before, &last, &kProgrammaticEdge, 1),
              kAction);
      },
      [&](const Copy& copy) {
        Memcpy3d node{.src = {.memory_type = MemoryType::Host, .host = copy.host},
                      .dst = {.memory_type = MemoryType::Device, .device = copy.device},
                      .width_in_bytes = copy.bytes};
        if (!copy.is_upload) std::swap(node.src, node.dst);
        append(driver().graph_add_memcpy_node, last, &node, device.context());
        last_is_kernel = false;
      });
  return device.create(kAction, driver().graph_exec_destroy, driver().graph_instantiate,
                       graph.get(), 0);
}

void GraphCache::submit(Batch& batch, const Device& device, StreamHandle stream) {
  constexpr size_t kMostEntries = 64;
  if (batch.size() <= 1) return batch.submit_each(stream);

  auto found = std::ranges::find(entries_, batch, &Entry::batch);
  const bool recurs = found != entries_.end();
  if (!recurs) {
    if (entries_.size() < kMostEntries) entries_.emplace_back();
    found = entries_.end() - 1;
    found->graph.reset();
    found->batch = batch;
  }
  std::rotate(entries_.begin(), found, found + 1);
  if (!recurs) return batch.submit_each(stream);

  Owned<GraphExecHandle>& graph = entries_.front().graph;
  if (!graph) graph = batch.instantiate(device);
  check(driver().graph_launch(graph.get(), stream), "launch a graph");
}

}  // namespace tenon::cuda
