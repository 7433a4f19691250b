#include "runtime/batch.h"

#include <bit>
#include <span>
#include <utility>

#include "tenon/abi/call.h"

namespace tenon::cuda {
namespace {

constexpr std::string_view kRecording = "record a graph";

// On a stream of its own and in the relaxed mode, so that only a wait for the whole device by
// another thread can break it.
Owned<GraphHandle> capture(const Device& device, const auto& queue_work) {
  const auto stream = device.create(kRecording, driver().stream_destroy, driver().stream_create,
                                    kStreamNonBlocking);
  check(driver().stream_begin_capture(stream.get(), StreamCaptureMode::Relaxed), kRecording);
  GraphHandle graph = nullptr;
  try {
    queue_work(stream.get());
  } catch (...) {
    if (driver().stream_end_capture(stream.get(), &graph) == Result::Success) {
      driver().graph_destroy(graph);
    }
    throw;
  }
  check(driver().stream_end_capture(stream.get(), &graph), kRecording);
  return device.own(graph, driver().graph_destroy);
}

}  // namespace

void Batch::Copy::submit(StreamHandle stream) const {
  check(is_upload ? driver().memcpy_htod_async(device, host, bytes, stream)
                  : driver().memcpy_dtoh_async(host, device, bytes, stream),
        "copy to or from the device");
}

void Batch::add_call(TenonLauncher launcher, void* state, const TenonLaunch& launch) {
  for (const auto& [memory, offset, bytes] : std::span(launch.buffers, launch.buffer_count)) {
    numbers_.insert(numbers_.end(), {std::bit_cast<int64_t>(memory), static_cast<int64_t>(offset),
                                     static_cast<int64_t>(bytes)});
  }
  numbers_.insert(numbers_.end(), launch.scalars, launch.scalars + launch.scalar_count);
  add(Call{launcher, state, launch.entry, std::to_array(launch.grid), launch.buffer_count,
           launch.scalar_count});
}

void Batch::clear() {
  steps_.clear();
  pointers_.clear();
  dims_.clear();
  numbers_.clear();
}

void Batch::for_each(const auto& launch, const auto& copy, const auto& call) {
  DevicePointer* pointer = pointers_.data();
  int32_t* dim = dims_.data();
  const int64_t* number = numbers_.data();
  for (const Step& step : steps_) {
    if (const auto* held = std::get_if<Call>(&step)) {
      slices_.clear();
      for (size_t i = 0; i < held->buffer_count; ++i, number += 3) {
        slices_.push_back({std::bit_cast<void*>(number[0]), static_cast<uint64_t>(number[1]),
                           static_cast<uint64_t>(number[2])});
      }
      call([&](StreamHandle stream) {
        const TenonLaunch arguments{.size = sizeof arguments,
                                    .entry = held->entry,
                                    .buffers = slices_.data(),
                                    .buffer_count = held->buffer_count,
                                    .scalars = number,
                                    .scalar_count = held->scalar_count,
                                    .grid = {held->grid[0], held->grid[1], held->grid[2]},
                                    .native_queue = stream};
        abi::perform(held->launcher, held->state, &arguments);
      });
      number += held->scalar_count;
      continue;
    }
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
        check(driver().launch_kernel(launch.function, x, y, z, launch.threads, 1, 1,
                                     launch.shared_bytes, stream, parameters, nullptr),
              "launch a kernel");
      },
      [&](const Copy& copy) { copy.submit(stream); },
      [&](const auto& queue_work) { queue_work(stream); });
}

// Built node by node where it can be, because the process's other threads can break a capture.
Owned<GraphExecHandle> Batch::instantiate(const Device& device) {
  const auto graph = device.create(kRecording, driver().graph_destroy, driver().graph_create, 0);
  GraphNodeHandle last = nullptr;
  bool last_is_kernel = false;
  const auto append = [&](const auto& add_node, GraphNodeHandle after, const auto&... arguments) {
    const size_t count = after != nullptr ? 1 : 0;
    check(add_node(&last, graph.get(), count > 0 ? &after : nullptr, count, arguments...),
          kRecording);
  };
  for_each(
      [&](const Launch& launch, void** parameters) {
        const KernelNodeParams node{.func = launch.function,
                                    .grid_dim_x = launch.grid[0],
                                    .grid_dim_y = launch.grid[1],
                                    .grid_dim_z = launch.grid[2],
                                    .block_dim_x = launch.threads,
                                    .shared_mem_bytes = launch.shared_bytes,
                                    .kernel_params = parameters};
        const bool overlaps = std::exchange(last_is_kernel, true) && launch.may_start_early &&
                              driver().graph_add_dependencies != nullptr;
        GraphNodeHandle before = last;
        append(driver().graph_add_kernel_node, overlaps ? nullptr : before, &node);
        if (!overlaps) return;
        check(driver().graph_add_dependencies(graph.get(), &before, &last, &kProgrammaticEdge, 1),
              kRecording);
      },
      [&](const Copy& copy) {
        Memcpy3d node{.src = {.memory_type = MemoryType::Host, .host = copy.host},
                      .dst = {.memory_type = MemoryType::Device, .device = copy.device},
                      .width_in_bytes = copy.bytes};
        if (!copy.is_upload) std::swap(node.src, node.dst);
        append(driver().graph_add_memcpy_node, last, &node, device.context());
        last_is_kernel = false;
      },
      [&](const auto& queue_work) {
        append(driver().graph_add_child_graph_node, last, capture(device, queue_work).get());
        last_is_kernel = false;
      });
  return device.create(kRecording, driver().graph_exec_destroy, driver().graph_instantiate,
                       graph.get(), 0);
}

void Batch::submit(const Device& device, StreamHandle stream, Graphs& graphs) {
  Owned<GraphExecHandle>* graph = size() > 1 ? graphs.recall(*this) : nullptr;
  if (graph == nullptr) return submit_each(stream);
  if (!*graph) *graph = instantiate(device);
  check(driver().graph_launch(graph->get(), stream), "launch a graph");
}

}  // namespace tenon::cuda
