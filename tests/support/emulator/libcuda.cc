// Stands in for NVIDIA's driver. $EMULATOR_DEVICES lists the architectures of its devices.
#include <cstdio>

#include "driver.h"

namespace tenon::emulator {
namespace {

constexpr Driver::Limits kLimits{{0x7fffffff, 65535, 65535}, 48 << 10, 32};

struct Context {
  ~Context() { report_leak(retain_count, "reference to a primary context"); }
  int retain_count = 0;
};

Driver driver;
bool is_initialized = false;
const std::vector<std::string> kDevices = device_names("sm_80");
std::vector<Context> primary_contexts(kDevices.size());
thread_local std::vector<Context*> context_stack;

Status initialized(std::string_view name, const Driver::Work& call) {
  return driver.guarded(name, [&] {
    require(is_initialized, Status::NotInitialized, "cuInit was not called");
    call();
  });
}

Status on_device(std::string_view name, int device, const Driver::Work& call) {
  return initialized(name, [&] {
    require(device >= 0 && device < kDevices.size(), Status::InvalidDevice, "no device {}", device);
    call();
  });
}

Status in_context(std::string_view name, const Driver::Work& call) {
  return initialized(name, [&] {
    require(!context_stack.empty() && context_stack.back()->retain_count > 0,
            Status::InvalidContext, "the thread has no current context");
    call();
  });
}

int current_device() { return context_stack.back() - primary_contexts.data(); }

// 86, of "sm_86" or "compute_86".
int capability(std::string_view architecture) {
  return std::stoi(std::string(architecture.substr(architecture.find('_') + 1)));
}

// What one block may ask for, by the programming guide's table of compute capabilities.
size_t most_shared_bytes(std::string_view architecture) {
  const int number = capability(architecture);
  if (number < 80) return 64 << 10;
  if (number == 80 || number == 87) return 163 << 10;
  return (number >= 90 && number < 120 ? 227 : 99) << 10;
}

// A cubin runs on later chips of its own generation, and PTX on every later chip.
void check_compatible(std::string_view built_for) {
  const std::string& device = kDevices[current_device()];
  const int needed = capability(built_for);
  const int present = capability(device);
  require(needed <= present && (built_for.starts_with("compute_") || needed / 10 == present / 10),
          Status::NoBinaryForGpu, "an image for {} does not run on {}", built_for, device);
}

// Real PTX cannot run here. If $EMULATOR_PTX_FOLDER holds it as X.ptx, this is an image of X.cu.
std::string stand_in_for(std::string_view ptx) {
  const std::string folder = setting("PTX_FOLDER", "");
  if (folder.empty()) return "";
  for (std::filesystem::path path : std::filesystem::directory_iterator(folder)) {
    if (path.extension() != ".ptx" || read_file(path) != ptx) continue;
    constexpr std::string_view kTarget = ".target sm_";
    const int needed = std::stoi(std::string(ptx.substr(ptx.find(kTarget) + kTarget.size(), 4)));
    return make_image(fmt::format("compute_{}", needed), read_file(path.replace_extension(".cu")));
  }
  return "";
}

// CUDA_MEMCPY3D.
struct Copy {
  struct Side {
    std::array<size_t, 4> place;
    int memory_type;
    void* host;
    uint64_t device;
    std::array<size_t, 4> array_and_pitches;
  };
  Side source;
  Side destination;
  size_t width;
  size_t height;
  size_t depth;
};
constexpr int kHostMemory = 1;
constexpr int kDeviceMemory = 2;

Driver::Work prepare(const Copy& copy) {
  const auto& [from, to, bytes, height, depth] = copy;
  const bool is_upload = from.memory_type == kHostMemory && to.memory_type == kDeviceMemory;
  const bool is_download = from.memory_type == kDeviceMemory && to.memory_type == kHostMemory;
  require((is_upload || is_download) && bytes > 0 && height == 1 && depth == 1,
          Status::InvalidValue, "only one row between host and device is emulated");
  return is_upload ? driver.prepare_upload(to.device, from.host, bytes)
                   : driver.prepare_download(to.host, from.device, bytes);
}

// Values of CUdevice_attribute, CUfunction_attribute and CUpointer_attribute.
constexpr int kMultiprocessorCount = 16;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;
constexpr int kMaxDynamicSharedBytes = 8;
constexpr int kDeviceOrdinal = 9;
// Flags of streams and events.
constexpr unsigned kNonBlocking = 1;
constexpr unsigned kDisableTiming = 2;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

Status cuInit(unsigned flags) {
  if (kDevices.empty()) return Status::NoDevice;
  return driver.guarded(__func__, [&] {
    require(flags == 0, Status::InvalidValue, "the flags must be 0");
    is_initialized = true;
  });
}

Status cuDriverGetVersion(int* version) {
  *version = std::stoi(setting("CUDA_VERSION", "13000"));
  return Status::Success;
}

Status cuGetErrorString(Status status, const char** text) {
  *text = describe(status);
  return Status::Success;
}

Status cuDeviceGetCount(int* count) {
  return initialized(__func__, [&] { *count = kDevices.size(); });
}

Status cuDeviceGet(int* device, int ordinal) {
  return on_device(__func__, ordinal, [&] { *device = ordinal; });
}

Status cuDeviceGetName(char* name, int size, int device) {
  return on_device(__func__, device,
                   [&] { std::snprintf(name, size, "Emulated %s", kDevices[device].c_str()); });
}

Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  return on_device(__func__, device, [&] {
    if (attribute == kMultiprocessorCount) {
      *value = std::stoi(setting("MULTIPROCESSORS", "108"));
      return;
    }
    require(attribute == kCapabilityMajor || attribute == kCapabilityMinor, Status::InvalidValue,
            "attribute {} is not emulated", attribute);
    const int both = capability(kDevices[device]);
    *value = attribute == kCapabilityMajor ? both / 10 : both % 10;
  });
}

Status cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return on_device(__func__, device, [&] { *bytes = DeviceMemory::capacity(); });
}

Status cuDevicePrimaryCtxRetain(Context** context, int device) {
  return on_device(__func__, device, [&] {
    *context = &primary_contexts[device];
    ++(*context)->retain_count;
  });
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
  return on_device(__func__, device, [&] {
    int& count = primary_contexts[device].retain_count;
    require(count > 0, Status::InvalidContext, "the context is not retained");
    --count;
  });
}

Status cuCtxPushCurrent_v2(Context* context) {
  return initialized(__func__, [&] {
    require(context != nullptr, Status::InvalidValue, "the context is null");
    context_stack.push_back(context);
  });
}

Status cuCtxGetCurrent(Context** context) {
  return initialized(__func__,
                     [&] { *context = context_stack.empty() ? nullptr : context_stack.back(); });
}

Status cuCtxPopCurrent_v2(Context** context) {
  if (context_stack.empty()) return in_context(__func__, [] {});
  if (context != nullptr) *context = context_stack.back();
  context_stack.pop_back();
  return Status::Success;
}

Status cuMemAlloc_v2(uint64_t* address, size_t size) {
  return in_context(__func__, [&] {
    require(size > 0, Status::InvalidValue, "the size is 0");
    *address = driver.allocate(size, current_device());
  });
}

Status cuMemFree_v2(uint64_t address) {
  return in_context(__func__, [&] { driver.free(address); });
}

Status cuMemHostAlloc(void** address, size_t size, unsigned /*flags*/) {
  return in_context(__func__, [&] { *address = driver.allocate_pinned(size); });
}

Status cuMemFreeHost(void* address) {
  return in_context(__func__, [&] { driver.free_pinned(address); });
}

Status cuPointerGetAttribute(void* value, int attribute, uint64_t address) {
  return initialized(__func__, [&] {
    require(attribute == kDeviceOrdinal, Status::InvalidValue, "attribute {} is not emulated",
            attribute);
    *static_cast<int*>(value) = driver.memory().device_of(address);
  });
}

Status cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t size, void* stream) {
  return in_context(__func__, [&] { driver.upload(to, from, size, stream); });
}

Status cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t size, void* stream) {
  return in_context(__func__, [&] { driver.download(to, from, size, stream); });
}

Status cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, void* stream) {
  return in_context(__func__, [&] { driver.copy(to, from, size, stream); });
}

Status cuMemsetD32Async(uint64_t to, unsigned value, size_t count, void* stream) {
  return in_context(__func__, [&] { driver.fill(to, value, count, stream); });
}

Status cuModuleLoadData(void** module, const void* bytes) {
  return in_context(__func__, [&] {
    const std::string stand_in = stand_in_for(static_cast<const char*>(bytes));
    const Image image(stand_in.empty() ? bytes : stand_in.c_str());
    check_compatible(image.architecture);
    *module = driver.load_module(image.source, kCuda);
  });
}

Status cuModuleUnload(void* module) {
  return in_context(__func__, [&] { driver.unload_module(module); });
}

Status cuModuleGetFunction(void** function, void* module, const char* name) {
  return in_context(__func__, [&] { *function = driver.find_function(module, name); });
}

Status cuFuncSetAttribute(void* function, int attribute, int value) {
  return in_context(__func__, [&] {
    require(attribute == kMaxDynamicSharedBytes, Status::InvalidValue,
            "attribute {} is not emulated", attribute);
    driver.allow_dynamic_shared(function, value, most_shared_bytes(kDevices[current_device()]));
  });
}

Status cuLaunchKernel(void* function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                      unsigned threads_x, unsigned threads_y, unsigned threads_z,
                      unsigned shared_bytes, void* stream, void** arguments, void** extra) {
  const Driver::Launch launch{function,
                              {groups_x, groups_y, groups_z},
                              {threads_x, threads_y, threads_z},
                              shared_bytes,
                              arguments,
                              extra};
  return in_context(__func__,
                    [&] { driver.submit(stream, driver.prepare_launch(launch, kLimits)); });
}

Status cuStreamCreate(void** stream, unsigned flags) {
  return in_context(__func__, [&] { *stream = driver.create_stream((flags & kNonBlocking) == 0); });
}

Status cuStreamDestroy_v2(void* stream) {
  return in_context(__func__, [&] { driver.destroy_stream(stream); });
}

Status cuStreamSynchronize(void* stream) {
  return in_context(__func__, [&] { driver.synchronize(stream); });
}

Status cuStreamBeginCapture_v2(void* stream, Driver::CaptureMode mode) {
  return in_context(__func__, [&] { driver.begin_capture(stream, mode); });
}

Status cuStreamEndCapture(void* stream, void** graph) {
  return in_context(__func__, [&] { *graph = driver.end_capture(stream); });
}

Status cuEventCreate(void** event, unsigned flags) {
  return in_context(__func__, [&] { *event = driver.create_event((flags & kDisableTiming) == 0); });
}

Status cuEventDestroy_v2(void* event) {
  return in_context(__func__, [&] { driver.destroy_event(event); });
}

Status cuEventRecord(void* event, void* stream) {
  return in_context(__func__, [&] { driver.record(event, stream); });
}

Status cuEventSynchronize(void* event) {
  return in_context(__func__, [&] { driver.synchronize_event(event); });
}

Status cuStreamWaitEvent(void* stream, void* event, unsigned /*flags*/) {
  return in_context(__func__, [&] { driver.wait_for(event, stream); });
}

Status cuEventElapsedTime(float* milliseconds, void* start, void* end) {
  return in_context(__func__, [&] { *milliseconds = driver.milliseconds_between(start, end); });
}

Status cuGraphCreate(void** graph, unsigned /*flags*/) {
  return initialized(__func__, [&] { *graph = driver.create_graph(); });
}

Status cuGraphDestroy(void* graph) {
  return initialized(__func__, [&] { driver.destroy_graph(graph); });
}

Status cuGraphAddKernelNode_v2(void** node, void* graph, void* const* dependencies, size_t count,
                               const Driver::Launch* launch) {
  return in_context(__func__, [&] {
    *node = driver.add_node(graph, {dependencies, count}, driver.prepare_launch(*launch, kLimits));
  });
}

Status cuGraphAddMemcpyNode(void** node, void* graph, void* const* dependencies, size_t count,
                            const Copy* copy, void* /*context*/) {
  return in_context(__func__,
                    [&] { *node = driver.add_node(graph, {dependencies, count}, prepare(*copy)); });
}

Status cuGraphAddChildGraphNode(void** node, void* graph, void* const* dependencies, size_t count,
                                void* child) {
  return in_context(__func__, [&] {
    *node = driver.add_node(graph, {dependencies, count}, driver.as_one_work(child));
  });
}

// Whatever an edge's data allows, kernels do not overlap here. With EMULATOR_FLAW=race the edge is
// lost, so that the later kernel reads what the last run left.
Status cuGraphAddDependencies_v2(void* graph, void* const* from, void* const* to,
                                 const void* /*data*/, size_t count) {
  return initialized(__func__, [&] {
    if (setting("FLAW", "") == "race") return;
    for (size_t i = 0; i < count; ++i) driver.add_edge(graph, from[i], to[i]);
  });
}

Status cuGraphInstantiateWithFlags(void** executable, void* graph, uint64_t /*flags*/) {
  return in_context(__func__, [&] { *executable = driver.instantiate(graph); });
}

Status cuGraphExecDestroy(void* executable) {
  return initialized(__func__, [&] { driver.destroy_executable(executable); });
}

// With EMULATOR_FLAW=idle-graphs it does nothing.
Status cuGraphLaunch(void* executable, void* stream) {
  if (setting("FLAW", "") == "idle-graphs") return Status::Success;
  return in_context(__func__, [&] { driver.launch_graph(executable, stream); });
}

// For the stand-ins of libraries.
Status emulator_submit(const char* name, void* stream, const DeviceWork& work) {
  return in_context(name, [&] { driver.submit(stream, [work] { work(driver.memory()); }); });
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace tenon::emulator
