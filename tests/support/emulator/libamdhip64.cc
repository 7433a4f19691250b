// Stands in for AMD's HIP runtime. $EMULATOR_DEVICES lists the chips of its devices.
#include <array>
#include <cstdio>
#include <cstring>
#include <utility>

#include "driver.h"

namespace tenon::emulator {
namespace {

constexpr Language kHip{"hip.h", "__global__"};
constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr unsigned kNonBlocking = 1;
enum class Direction { HostToDevice = 1, DeviceToHost = 2, DeviceToDevice = 3 };

Driver driver;
const std::vector<std::string> kDevices = device_names("gfx90a");
thread_local int current_device = 0;
// The device of each stream, module and function.
std::map<void*, int> owners;

// From ROCm 7 on, a failure stays until it is asked for. The process's next user of HIP would get
// it.
thread_local struct LastError {
  ~LastError() { report_leak(status == Status::Success ? 0 : 1, "error for hipGetLastError"); }
  Status status = Status::Success;
} last_error;

Status guarded(std::string_view name, const Driver::Work& call) {
  const Status status = driver.guarded(name, call);
  if (status != Status::Success) last_error.status = status;
  return status;
}

Status on_device(std::string_view name, int device, const Driver::Work& call) {
  return guarded(name, [&] {
    require(device >= 0 && device < kDevices.size(), Status::InvalidDevice, "no device {}", device);
    call();
  });
}

void* on_current_device(void* handle) {
  owners[handle] = current_device;
  return handle;
}

Driver::Limits limits_for(Extent threads) {
  // The hardware counts threads along an axis, in 32 bits.
  const auto most = [](unsigned size) { return UINT32_MAX / std::max(size, 1U); };
  const unsigned wavefront_size = kDevices[current_device].starts_with("gfx9") ? 64 : 32;
  return {{most(threads.x), most(threads.y), most(threads.z)}, 64 << 10, wavefront_size};
}

// The layout is that of clang's offload bundler.
const char* find_in_bundle(const char* bundle, const std::string& chip) {
  const char* next = bundle + kBundleMagic.size();
  const auto read = [&] {
    uint64_t number = 0;
    std::memcpy(&number, std::exchange(next, next + sizeof(number)), sizeof(number));
    return number;
  };
  for (uint64_t entries = read(); entries > 0; --entries) {
    const auto [offset, size, id_size] = std::array{read(), read(), read()};
    const std::string_view id(std::exchange(next, next + id_size), id_size);
    if (id == "hipv4-amdgcn-amd-amdhsa--" + chip) return bundle + offset;
  }
  throw Rejection(Status::NoBinaryForGpu, "the bundle has no code object for " + chip);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

Status hipInit(unsigned flags) {
  if (kDevices.empty()) return Status::NoDevice;
  return guarded(__func__,
                 [&] { require(flags == 0, Status::InvalidValue, "the flags must be 0"); });
}

const char* hipGetErrorName(Status status) { return describe(status); }

Status hipGetLastError() { return std::exchange(last_error.status, Status::Success); }

Status hipGetDeviceCount(int* count) {
  *count = kDevices.size();
  return kDevices.empty() ? Status::NoDevice : Status::Success;
}

Status hipDeviceGetName(char* name, int size, int device) {
  return on_device(__func__, device,
                   [&] { std::snprintf(name, size, "Emulated %s", kDevices[device].c_str()); });
}

Status hipDeviceTotalMem(size_t* bytes, int device) {
  return on_device(__func__, device, [&] { *bytes = DeviceMemory::capacity(); });
}

Status hipGetDevice(int* device) {
  *device = current_device;
  return Status::Success;
}

Status hipSetDevice(int device) {
  return on_device(__func__, device, [&] { current_device = device; });
}

Status hipMalloc(uint64_t* address, size_t size) {
  return guarded(__func__,
                 [&] { *address = size == 0 ? 0 : driver.allocate(size, current_device); });
}

Status hipFree(uint64_t address) {
  return guarded(__func__, [&] {
    if (address != 0) driver.free(address);
  });
}

Status hipMemcpyAsync(void* to, const void* from, size_t size, Direction direction, void* stream) {
  const auto device_to = reinterpret_cast<uint64_t>(to);
  const auto device_from = reinterpret_cast<uint64_t>(from);
  return guarded(__func__, [&] {
    if (size == 0) return;
    switch (direction) {
      case Direction::HostToDevice: return driver.upload(device_to, from, size, stream);
      case Direction::DeviceToHost: return driver.download(to, device_from, size, stream);
      case Direction::DeviceToDevice: return driver.copy(device_to, device_from, size, stream);
    }
    throw Rejection(Status::InvalidValue, "the direction is not emulated");
  });
}

Status hipStreamCreateWithFlags(void** stream, unsigned flags) {
  return guarded(__func__, [&] {
    *stream = on_current_device(driver.create_stream((flags & kNonBlocking) == 0));
  });
}

Status hipStreamDestroy(void* stream) {
  return guarded(__func__, [&] { driver.destroy_stream(stream); });
}

Status hipStreamSynchronize(void* stream) {
  return guarded(__func__, [&] { driver.synchronize(stream); });
}

Status hipModuleLoadData(void** module, const char* bytes) {
  return guarded(__func__, [&] {
    const std::string& chip = kDevices[current_device];
    const bool is_bundle = std::strncmp(bytes, kBundleMagic.data(), kBundleMagic.size()) == 0;
    const Image image(is_bundle ? find_in_bundle(bytes, chip) : bytes);
    require(image.architecture == chip, Status::NoBinaryForGpu,
            "an image for {} does not run on {}", image.architecture, chip);
    const std::string source = fmt::format("#define __{}__ 1\n{}", chip, image.source);
    *module = on_current_device(driver.load_module(source, kHip));
  });
}

Status hipModuleUnload(void* module) {
  return guarded(__func__, [&] { driver.unload_module(module); });
}

Status hipModuleGetFunction(void** function, void* module, const char* name) {
  return guarded(__func__, [&] {
    *function = driver.find_function(module, name);
    owners[*function] = owners[module];
  });
}

Status hipModuleLaunchKernel(void* function, unsigned groups_x, unsigned groups_y,
                             unsigned groups_z, unsigned threads_x, unsigned threads_y,
                             unsigned threads_z, unsigned shared_bytes, void* stream,
                             void** arguments, void** extra) {
  const Extent threads{threads_x, threads_y, threads_z};
  const Driver::Launch launch{
      function, {groups_x, groups_y, groups_z}, threads, shared_bytes, arguments, extra};
  return guarded(__func__, [&] {
    Driver::Work work = driver.prepare_launch(launch, limits_for(threads));
    require(owners[function] == current_device &&
                (stream == nullptr || owners[stream] == current_device),
            Status::InvalidDevice, "the function or the stream is of another device");
    driver.submit(stream, std::move(work));
  });
}

Status hipStreamBeginCapture(void* stream, Driver::CaptureMode mode) {
  return guarded(__func__, [&] { driver.begin_capture(stream, mode); });
}

Status hipStreamEndCapture(void* stream, void** graph) {
  return guarded(__func__, [&] { *graph = driver.end_capture(stream); });
}

Status hipGraphDestroy(void* graph) {
  return guarded(__func__, [&] { driver.destroy_graph(graph); });
}

Status hipGraphInstantiate(void** executable, void* graph, void** /*faulty_node*/, char* /*log*/,
                           size_t /*log_bytes*/) {
  return guarded(__func__, [&] { *executable = driver.instantiate(graph); });
}

Status hipGraphExecDestroy(void* executable) {
  return guarded(__func__, [&] {
    require(!driver.is_queued(executable), Status::IllegalState, "the graph may still be running");
    driver.destroy_executable(executable);
  });
}

Status hipGraphLaunch(void* executable, void* stream) {
  return guarded(__func__, [&] { driver.launch_graph(executable, stream); });
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace tenon::emulator
