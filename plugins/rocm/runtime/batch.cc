#include "runtime/batch.h"

#include <bit>

namespace tenon::rocm {

void ReleaseWhenIdle::operator()(GraphExecHandle graph) const {
  device->call(&Api::synchronize, stream);
  device->call(&Api::destroy_executable, graph);
}

void Batch::clear() {
  launches_.clear();
  arguments_.clear();
}

// HIP copies the arguments before it returns, also during a capture.
Status Batch::launch_each(const Device& device, StreamHandle stream) {
  size_t start = 0;
  for (const auto& [function, grid, threads, end] : launches_) {
    size_t size = end - start;
    std::array<void*, 5> extra{std::bit_cast<void*>(kLaunchBufferPointer), &arguments_[start],
                               std::bit_cast<void*>(kLaunchBufferSize), &size,
                               std::bit_cast<void*>(kLaunchEnd)};
    const Status status = device.call(&Api::launch, function, grid[0], grid[1], grid[2], threads, 1,
                                      1, 0, stream, nullptr, extra.data());
    if (status != Status::Success) return status;
    start = end;
  }
  return Status::Success;
}

// Capturing on a stream of its own, in the relaxed mode, does not restrict the process's other
// threads.
GraphExecHandle Batch::instantiate(const Device& device) {
  constexpr const char* kAction = "record a graph";
  const Stream stream = create_stream(device);
  check(device.call(&Api::begin_capture, stream.get(), CaptureMode::Relaxed), kAction);
  const Status launched = launch_each(device, stream.get());
  GraphHandle captured = nullptr;
  const Status ended = device.call(&Api::end_capture, stream.get(), &captured);
  const Owned<GraphHandle, &Api::destroy_graph> graph(captured, {&device});
  check(launched, kAction);
  check(ended, kAction);
  GraphExecHandle executable = nullptr;
  check(device.call(&Api::instantiate, &executable, captured, nullptr, nullptr, 0), kAction);
  return executable;
}

void Batch::submit(const Device& device, StreamHandle stream, Graphs& graphs) {
  Executable* graph = launches_.size() > 1 ? graphs.recall(*this) : nullptr;
  if (graph == nullptr) return check(launch_each(device, stream), "launch a kernel");
  if (!*graph) *graph = {instantiate(device), {&device, stream}};
  check(device.call(&Api::launch_graph, graph->get(), stream), "launch a graph");
}

}  // namespace tenon::rocm
