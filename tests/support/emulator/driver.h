// What CUDA's driver and HIP's have in common. Calls do not overlap: see `guarded`.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "grid.h"
#include "memory.h"
#include "rejection.h"

namespace tenon::emulator {

// Objects by handles that are never given out twice.
template <typename T>
class Handles {
 public:
  explicit Handles(std::string_view kind) : kind_(kind) {}

  void* add(T object = {}) {
    // Addresses of tables differ, and so then do handles of different kinds.
    void* handle = reinterpret_cast<void*>((reinterpret_cast<uintptr_t>(this) << 24) + ++count_);
    live_[handle] = std::make_shared<T>(std::move(object));
    return handle;
  }

  const std::shared_ptr<T>& operator[](void* handle) const {
    require(live_.contains(handle), Status::InvalidHandle, "not a live {}", kind_);
    return live_.at(handle);
  }

  void remove(void* handle) {
    (*this)[handle];
    live_.erase(handle);
  }

  const auto& live() const { return live_; }
  void report_leaks() const { report_leak(live_.size(), kind_); }

 private:
  std::string_view kind_;
  std::map<void*, std::shared_ptr<T>> live_;
  uintptr_t count_ = 0;
};

// An image stands in for a cubin, PTX or a code object: a line with its architecture, then source.
std::string make_image(std::string_view architecture, std::string_view source);
struct Image {
  explicit Image(const void* bytes);
  std::string_view architecture;
  std::string_view source;
};

// What a library queues on a stream.
using DeviceWork = std::function<void(const DeviceMemory&)>;

// Streams, events, modules, functions and graphs are handles.
class Driver {
 public:
  using Work = std::function<void()>;
  enum class CaptureMode { Global, ThreadLocal, Relaxed };

  struct Limits {
    Extent max_groups;
    size_t max_shared_bytes;
    unsigned subgroup_size;
  };

  // Laid out as the start of CUDA_KERNEL_NODE_PARAMS.
  struct Launch {
    void* function;
    Extent groups;
    Extent threads;
    unsigned dynamic_shared_bytes;
    // Either the address of each argument, or the list of keys and values that has them packed.
    void** arguments;
    void** extra;
  };

  // Reports what was never released.
  ~Driver();

  // Runs an API call: logs it, and turns a rejection into a report and a status. After a kernel's
  // fault every call fails.
  Status guarded(std::string_view name, const Work& call);

  uint64_t allocate(size_t size, int device);
  void free(uint64_t address);
  void* allocate_pinned(size_t size);
  void free_pinned(void* address);
  const DeviceMemory& memory() const { return memory_; }

  // Work on a stream happens only when something waits for it.
  void submit(void* stream, Work work);
  void upload(uint64_t to, const void* from, size_t size, void* stream);
  void download(void* to, uint64_t from, size_t size, void* stream) {
    submit(stream, prepare_download(to, from, size));
  }
  Work prepare_upload(uint64_t to, const void* from, size_t size);
  Work prepare_download(void* to, uint64_t from, size_t size);
  void copy(uint64_t to, uint64_t from, size_t size, void* stream);
  template <typename T>
  void fill(uint64_t to, T value, size_t count, void* stream) {
    require(to % sizeof(T) == 0, Status::InvalidValue, "{:#x} is misaligned", to);
    memory_.resolve(to, count * sizeof(T));
    submit(stream, [=, this] {
      std::fill_n(reinterpret_cast<T*>(memory_.resolve(to, count * sizeof(T))), count, value);
    });
  }

  void* load_module(std::string_view source, const Language& language);
  void unload_module(void* module);
  void* find_function(void* module, std::string_view name);
  void allow_dynamic_shared(void* function, size_t bytes, size_t most_in_all);
  // Checks the launch and copies its arguments.
  Work prepare_launch(const Launch& launch, const Limits& limits);

  // A blocking stream is ordered with the null stream.
  void* create_stream(bool is_blocking);
  void destroy_stream(void* stream);
  void synchronize(void* stream);
  void synchronize_all();

  void* create_event(bool is_timed);
  void destroy_event(void* event) { events_.remove(event); }
  void record(void* event, void* stream);
  void synchronize_event(void* event) { run_to(events_[event]->mark); }
  void wait_for(void* event, void* stream);
  float milliseconds_between(void* start, void* end) const;

  void begin_capture(void* stream, CaptureMode mode);
  void* end_capture(void* stream);
  void* create_graph() { return graphs_.add(); }
  // Nodes run in the opposite of the order in which they were added, as far as `dependencies` let.
  void* add_node(void* graph, std::span<void* const> dependencies, Work work);
  void add_edge(void* graph, void* from, void* to);
  void destroy_graph(void* graph) { graphs_.remove(graph); }
  // Of the graph as it is now.
  Work as_one_work(void* graph) const;
  void* instantiate(void* graph) { return executables_.add(as_one_work(graph)); }
  bool is_queued(void* executable) const { return executables_[executable].use_count() > 1; }
  void destroy_executable(void* executable) { executables_.remove(executable); }
  void launch_graph(void* executable, void* stream);

 private:
  using Clock = std::chrono::steady_clock;

  struct Node {
    Work work;
    std::vector<std::shared_ptr<Node>> dependencies;
  };
  using Graph = std::vector<std::shared_ptr<Node>>;
  struct Capture {
    CaptureMode mode;
    std::thread::id thread;
    bool is_invalidated = false;
    Graph graph;
  };
  struct Stream {
    bool is_blocking = false;
    std::deque<Work> pending;
    uint64_t started_count = 0;
    std::optional<Capture> capture;
  };
  // The place after the work that a stream had at some time.
  struct Mark {
    std::shared_ptr<Stream> stream;
    uint64_t count = 0;
  };
  struct Event {
    bool is_timed = false;
    Mark mark;
    Clock::time_point time;
  };
  struct Function {
    void* module;
    const Kernel* kernel;
    std::optional<size_t> allowed_shared_bytes;
  };

  const std::shared_ptr<Stream>& stream_of(void* stream) const;
  const Kernel& kernel_of(void* function) const;
  Mark end_of(void* stream) const;
  void run_to(const Mark& mark);
  // Whether the range is pinned. Rejects what is not the host's to use.
  bool check_host_range(const void* address, size_t size) const;
  // For a call that could wait for the device.
  void forbid_during_capture();
  static void forbid_during_capture(Stream& stream);

  std::mutex mutex_;
  std::optional<Status> fault_;
  DeviceMemory memory_;
  std::map<const std::byte*, std::unique_ptr<Block>> pinned_;
  std::shared_ptr<Stream> null_stream_ = std::make_shared<Stream>();
  Handles<Stream> streams_{"stream"};
  Handles<Event> events_{"event"};
  Handles<Program> modules_{"module"};
  Handles<Function> functions_{"function"};
  Handles<Graph> graphs_{"graph"};
  Handles<Work> executables_{"executable graph"};
};

}  // namespace tenon::emulator
