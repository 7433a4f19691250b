#include "driver.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

namespace tenon::emulator {
namespace {

constexpr std::string_view kImageMagic = "// emulator image for ";
constexpr unsigned kMaxThreadsAlongZ = 64;
constexpr size_t kMaxArgumentBytes = 4096;
// CU_STREAM_LEGACY, which is another name of the null stream.
constexpr uintptr_t kLegacyStream = 1;

size_t size_in_launch(const Parameter& parameter) {
  return parameter.kind == Parameter::Kind::Value ? parameter.size : sizeof(uint64_t);
}

// Copies each argument, as a launch does before it returns.
std::vector<std::string> read_arguments(const Kernel& kernel, void** arguments, void** extra) {
  require(arguments == nullptr || extra == nullptr, Status::InvalidValue,
          "the arguments are given in two ways");
  // The keys are 1 and 2, and the list ends with 0 in CUDA and 3 in HIP.
  std::map<uintptr_t, void*> extras;
  for (; extra != nullptr && reinterpret_cast<uintptr_t>(*extra) % 3 != 0; extra += 2) {
    extras[reinterpret_cast<uintptr_t>(extra[0])] = extra[1];
  }
  const auto* packed = static_cast<const char*>(extras[1]);
  const size_t packed_size = extras[2] != nullptr ? *static_cast<size_t*>(extras[2]) : 0;

  std::vector<size_t> offsets;
  size_t end = 0;
  for (const Parameter& parameter : kernel.parameters()) {
    const size_t size = size_in_launch(parameter);
    const size_t unit = parameter.kind == Parameter::Kind::Value ? parameter.alignment : size;
    offsets.push_back(round_up(end, unit));
    end = offsets.back() + size;
  }
  require(end <= kMaxArgumentBytes, Status::InvalidValue, "{} bytes of arguments are too many",
          end);
  require(arguments != nullptr || packed_size == end || packed_size == round_up(end, 8),
          Status::InvalidValue, "{} takes {} bytes of arguments, not {}", kernel.name, end,
          packed_size);

  std::vector<std::string> values;
  for (size_t i = 0; i < offsets.size(); ++i) {
    const char* value =
        arguments != nullptr ? static_cast<char*>(arguments[i]) : packed + offsets[i];
    require(value != nullptr, Status::InvalidValue, "argument {} of {} is missing", i, kernel.name);
    values.emplace_back(value, size_in_launch(kernel.parameters()[i]));
  }
  return values;
}

// Turns device addresses into the host's.
std::vector<std::string> resolve_arguments(const Kernel& kernel, std::vector<std::string> values,
                                           const DeviceMemory& memory) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (kernel.parameters()[i].kind == Parameter::Kind::Value) continue;
    uint64_t address = 0;
    std::memcpy(&address, values[i].data(), sizeof(address));
    const std::byte* pointer = address == 0 ? nullptr : memory.resolve(address, 0);
    std::memcpy(values[i].data(), &pointer, sizeof(pointer));
  }
  return values;
}

}  // namespace

std::string make_image(std::string_view architecture, std::string_view source) {
  return fmt::format("{}{}\n{}", kImageMagic, architecture, source);
}

Image::Image(const void* bytes) {
  std::string_view text = static_cast<const char*>(bytes);
  require(text.starts_with(kImageMagic), Status::InvalidImage,
          "the image was not made by the stand-in compiler");
  text.remove_prefix(kImageMagic.size());
  architecture = text.substr(0, text.find('\n'));
  source = text.substr(architecture.size() + 1);
}

Driver::~Driver() {
  // Nothing can be released after a fault.
  if (fault_) return;
  report_leak(memory_.live_count(), "device allocation");
  report_leak(pinned_.size(), "pinned allocation");
  streams_.report_leaks();
  events_.report_leaks();
  modules_.report_leaks();
  graphs_.report_leaks();
  executables_.report_leaks();
}

Status Driver::guarded(std::string_view name, const Work& call) {
  const std::lock_guard lock(mutex_);
  log_call(name);
  if (fault_) return *fault_;
  try {
    call();
    return Status::Success;
  } catch (const Rejection& rejection) {
    // A correct program may meet these two.
    if (rejection.status != Status::OutOfMemory && rejection.status != Status::NoBinaryForGpu) {
      report(fmt::format("{}: {}", name, rejection.what()));
    }
    return rejection.status;
  }
}

uint64_t Driver::allocate(size_t size, int device) {
  forbid_during_capture();
  return memory_.allocate(size, device);
}

void Driver::free(uint64_t address) {
  synchronize_all();
  memory_.free(address);
}

void* Driver::allocate_pinned(size_t size) {
  forbid_during_capture();
  auto block = std::make_unique<Block>(size, 256);
  std::byte* address = block->data();
  pinned_[address] = std::move(block);
  return address;
}

void Driver::free_pinned(void* address) {
  synchronize_all();
  require(pinned_.erase(static_cast<std::byte*>(address)) == 1, Status::InvalidValue,
          "{} is not a live pinned allocation", address);
}

bool Driver::check_host_range(const void* address, size_t size) const {
  const bool is_host = !DeviceMemory::is_device_address(reinterpret_cast<uint64_t>(address));
  require(is_host && (address != nullptr || size == 0), Status::InvalidValue,
          "{} is not a host address", address);
  const auto* start = static_cast<const std::byte*>(address);
  const auto after = pinned_.upper_bound(start);
  if (after == pinned_.begin()) return false;
  const Block& block = *std::prev(after)->second;
  const size_t offset = start - block.data();
  if (offset >= block.size()) return false;
  require(size <= block.size() - offset, Status::InvalidValue,
          "{} bytes at offset {} are out of bounds of {} pinned ones", size, offset, block.size());
  return true;
}

void Driver::upload(uint64_t to, const void* from, size_t size, void* stream) {
  Work work = prepare_upload(to, from, size);
  if (!check_host_range(from, size) && !stream_of(stream)->capture) {
    // Pageable memory is staged before the call returns.
    work = [=, this, staged = std::string(static_cast<const char*>(from), size)] {
      std::memcpy(memory_.resolve(to, size), staged.data(), size);
    };
  }
  submit(stream, std::move(work));
}

Driver::Work Driver::prepare_upload(uint64_t to, const void* from, size_t size) {
  memory_.resolve(to, size);
  return [=, this, is_pinned = check_host_range(from, size)] {
    require(check_host_range(from, size) == is_pinned, Status::IllegalAddress,
            "pinned memory is used after it was freed");
    std::memcpy(memory_.resolve(to, size), from, size);
  };
}

Driver::Work Driver::prepare_download(void* to, uint64_t from, size_t size) {
  memory_.resolve(from, size);
  return [=, this, is_pinned = check_host_range(to, size)] {
    require(check_host_range(to, size) == is_pinned, Status::IllegalAddress,
            "pinned memory is used after it was freed");
    std::memcpy(to, memory_.resolve(from, size), size);
  };
}

void Driver::copy(uint64_t to, uint64_t from, size_t size, void* stream) {
  memory_.resolve(to, size);
  memory_.resolve(from, size);
  require(to + size <= from || from + size <= to, Status::InvalidValue, "the ranges overlap");
  submit(stream,
         [=, this] { std::memcpy(memory_.resolve(to, size), memory_.resolve(from, size), size); });
}

void* Driver::load_module(std::string_view source, const Language& language) {
  return modules_.add(compile(source, language));
}

void Driver::unload_module(void* module) {
  synchronize_all();
  modules_.remove(module);
}

void* Driver::find_function(void* module, std::string_view name) {
  const Program& program = *modules_[module];
  const auto found = program.find(name);
  require(found != program.end(), Status::NotFound, "the module has no kernel {}", name);
  return functions_.add({module, &found->second});
}

const Kernel& Driver::kernel_of(void* function) const {
  const Function& found = *functions_[function];
  require(modules_.live().contains(found.module), Status::InvalidHandle,
          "the function's module was unloaded");
  return *found.kernel;
}

void Driver::allow_dynamic_shared(void* function, size_t bytes, size_t most_in_all) {
  const size_t total = kernel_of(function).shared_bytes() + bytes;
  require(total <= most_in_all, Status::InvalidValue,
          "{} bytes of shared memory exceed the device's {}", total, most_in_all);
  functions_[function]->allowed_shared_bytes = total;
}

Driver::Work Driver::prepare_launch(const Launch& launch, const Limits& limits) {
  void* function = launch.function;
  const Kernel& kernel = kernel_of(function);
  const Grid grid{launch.groups, launch.threads, limits.subgroup_size, launch.dynamic_shared_bytes};
  check_limits(grid, kernel.max_threads(), limits.max_groups);
  require(launch.threads.z <= kMaxThreadsAlongZ, Status::InvalidValue, "too many threads along z");
  const size_t shared_bytes = kernel.shared_bytes() + launch.dynamic_shared_bytes;
  const size_t allowed =
      functions_[function]->allowed_shared_bytes.value_or(limits.max_shared_bytes);
  require(shared_bytes <= allowed, Status::InvalidValue,
          "{} bytes of shared memory exceed the limit of {}", shared_bytes, allowed);
  const std::vector<std::string> values = read_arguments(kernel, launch.arguments, launch.extra);
  resolve_arguments(kernel, values, memory_);

  return [=, this] {
    const Kernel& live = kernel_of(function);
    std::vector<std::string> resolved = resolve_arguments(live, values, memory_);
    std::vector<void*> addresses;
    for (std::string& value : resolved) addresses.push_back(value.data());
    run_grid(live, grid, [&] { live.entry->call(addresses.data()); });
  };
}

const std::shared_ptr<Driver::Stream>& Driver::stream_of(void* stream) const {
  return reinterpret_cast<uintptr_t>(stream) <= kLegacyStream ? null_stream_ : streams_[stream];
}

Driver::Mark Driver::end_of(void* stream) const {
  const std::shared_ptr<Stream>& found = stream_of(stream);
  return {found, found->started_count + found->pending.size()};
}

void Driver::submit(void* handle, Work work) {
  Stream& stream = *stream_of(handle);
  if (stream.capture) {
    require(!stream.capture->is_invalidated, Status::StreamCaptureInvalidated,
            "the capture was invalidated");
    Graph& graph = stream.capture->graph;
    Node node{std::move(work), graph.empty() ? Graph{} : Graph{graph.back()}};
    return graph.push_back(std::make_shared<Node>(std::move(node)));
  }
  std::vector<Mark> earlier;
  if (stream.is_blocking) earlier.push_back(end_of(nullptr));
  for (const auto& [other_handle, other] : streams_.live()) {
    if (&stream != null_stream_.get() || !other->is_blocking) continue;
    forbid_during_capture(*other);
    earlier.push_back(end_of(other_handle));
  }
  stream.pending.emplace_back([=, this] {
    for (const Mark& mark : earlier) run_to(mark);
    work();
  });
}

void Driver::run_to(const Mark& mark) {
  while (mark.stream != nullptr && mark.stream->started_count < mark.count) {
    const Work work = std::move(mark.stream->pending.front());
    mark.stream->pending.pop_front();
    ++mark.stream->started_count;
    try {
      work();
    } catch (Rejection& rejection) {
      if (rejection.status != Status::LaunchFailed) rejection.status = Status::IllegalAddress;
      fault_ = rejection.status;
      throw;
    }
  }
}

void* Driver::create_stream(bool is_blocking) { return streams_.add({.is_blocking = is_blocking}); }

void Driver::destroy_stream(void* stream) {
  run_to(end_of(stream));
  streams_.remove(stream);
}

void Driver::synchronize(void* stream) {
  forbid_during_capture(*stream_of(stream));
  submit(stream, [] {});
  run_to(end_of(stream));
}

void Driver::synchronize_all() {
  forbid_during_capture();
  run_to(end_of(nullptr));
  for (const auto& [handle, stream] : streams_.live()) run_to(end_of(handle));
}

void* Driver::create_event(bool is_timed) { return events_.add({.is_timed = is_timed}); }

void Driver::record(void* event, void* stream) {
  submit(stream, [found = std::weak_ptr(events_[event])] {
    if (const auto live = found.lock()) live->time = Clock::now();
  });
  events_[event]->mark = end_of(stream);
}

void Driver::wait_for(void* event, void* stream) {
  const Mark mark = events_[event]->mark;
  if (mark.stream != nullptr) submit(stream, [this, mark] { run_to(mark); });
}

float Driver::milliseconds_between(void* start, void* end) const {
  for (void* handle : {start, end}) {
    const Event& event = *events_[handle];
    require(event.is_timed && event.mark.stream != nullptr, Status::InvalidHandle,
            "the event has no time");
    require(event.mark.stream->started_count >= event.mark.count, Status::NotReady,
            "nothing has waited for the event");
  }
  return std::chrono::duration<float, std::milli>(events_[end]->time - events_[start]->time)
      .count();
}

void Driver::forbid_during_capture(Stream& stream) {
  if (!stream.capture) return;
  stream.capture->is_invalidated = true;
  throw Rejection(Status::StreamCaptureUnsupported, "not permitted during capture");
}

void Driver::forbid_during_capture() {
  for (const auto& [handle, stream] : streams_.live()) {
    const std::optional<Capture>& capture = stream->capture;
    if (!capture || capture->mode == CaptureMode::Relaxed) continue;
    if (capture->mode == CaptureMode::Global || capture->thread == std::this_thread::get_id()) {
      forbid_during_capture(*stream);
    }
  }
}

void Driver::begin_capture(void* handle, CaptureMode mode) {
  Stream& stream = *stream_of(handle);
  require(&stream != null_stream_.get(), Status::StreamCaptureUnsupported,
          "the null stream cannot be captured");
  require(!stream.capture, Status::IllegalState, "the stream is being captured already");
  stream.capture = Capture{mode, std::this_thread::get_id()};
}

void* Driver::end_capture(void* stream) {
  std::optional<Capture> capture = std::exchange(stream_of(stream)->capture, std::nullopt);
  require(capture.has_value(), Status::IllegalState, "the stream is not being captured");
  require(!capture->is_invalidated, Status::StreamCaptureInvalidated,
          "the capture was invalidated");
  return graphs_.add(std::move(capture->graph));
}

void* Driver::add_node(void* graph, std::span<void* const> dependencies, Work work) {
  void* node = graphs_[graph]->emplace_back(std::make_shared<Node>(Node{std::move(work)})).get();
  for (void* dependency : dependencies) add_edge(graph, dependency, node);
  return node;
}

void Driver::add_edge(void* graph, void* from, void* to) {
  const auto find = [&](void* node) {
    const Graph& nodes = *graphs_[graph];
    const auto found = std::ranges::find_if(nodes, [&](auto& each) { return each.get() == node; });
    require(found != nodes.end(), Status::InvalidValue, "a dependency is not of this graph");
    return *found;
  };
  find(to)->dependencies.push_back(find(from));
}

Driver::Work Driver::as_one_work(void* graph) const {
  std::vector<Work> order;
  std::set<const Node*> placed;
  const std::function<void(const Graph&)> place = [&](const Graph& nodes) {
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      if (!placed.insert(node->get()).second) continue;
      place((*node)->dependencies);
      order.push_back((*node)->work);
    }
  };
  place(*graphs_[graph]);
  return [order] {
    for (const Work& work : order) work();
  };
}

void Driver::launch_graph(void* executable, void* stream) {
  forbid_during_capture(*stream_of(stream));
  submit(stream, [graph = executables_[executable]] { (*graph)(); });
}

}  // namespace tenon::emulator
