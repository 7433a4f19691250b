// The part of the CUDA driver API that the plugin uses, as of CUDA 12.0. Names of types and
// constants are cuda.h's without their prefixes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "tenon/sdk/vendor_library.h"

namespace tenon::cuda {

enum class Result : int {
  Success = 0,
  OutOfMemory = 2,
  DeviceUnavailable = 46,
};
enum class DeviceAttribute : int {
  MultiprocessorCount = 16,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
};
enum class FunctionAttribute : int { MaxDynamicSharedSizeBytes = 8 };
enum class StreamCaptureMode : int { Relaxed = 2 };
enum class MemoryType : int { Host = 1, Device = 2 };
enum class PointerAttribute : int { DeviceOrdinal = 9 };

inline constexpr unsigned kEventDisableTiming = 2;
inline constexpr unsigned kStreamNonBlocking = 1;

using DevicePointer = uint64_t;
using ContextHandle = struct OpaqueContext*;
using EventHandle = struct OpaqueEvent*;
using FunctionHandle = struct OpaqueFunction*;
using GraphHandle = struct OpaqueGraph*;
using GraphExecHandle = struct OpaqueGraphExec*;
using GraphNodeHandle = struct OpaqueGraphNode*;
using ModuleHandle = struct OpaqueModule*;
using StreamHandle = struct OpaqueStream*;

struct KernelNodeParams {
  FunctionHandle func = nullptr;
  unsigned grid_dim_x = 1;
  unsigned grid_dim_y = 1;
  unsigned grid_dim_z = 1;
  unsigned block_dim_x = 1;
  unsigned block_dim_y = 1;
  unsigned block_dim_z = 1;
  unsigned shared_mem_bytes = 0;
  void** kernel_params = nullptr;
  void** extra = nullptr;
  void* kern = nullptr;
  ContextHandle ctx = nullptr;
};

struct Memcpy3d {
  // Either the source or the destination.
  struct Side {
    size_t x_in_bytes = 0;
    size_t y = 0;
    size_t z = 0;
    size_t lod = 0;
    MemoryType memory_type = MemoryType::Host;
    void* host = nullptr;
    DevicePointer device = 0;
    void* array = nullptr;
    void* reserved = nullptr;
    size_t pitch = 0;
    size_t height = 0;
  };

  Side src;
  Side dst;
  size_t width_in_bytes = 0;
  size_t height = 1;
  size_t depth = 1;
};

struct GraphEdgeData {
  uint8_t from_port = 0;
  uint8_t to_port = 0;
  uint8_t type = 0;
  std::array<uint8_t, 5> reserved{};
};
// Along it, a kernel may start before the earlier one has ended, and must itself wait for that.
inline constexpr GraphEdgeData kProgrammaticEdge{.from_port = 1, .type = 1};

struct Driver {
  sdk::VendorLibrary library{
      {"libcuda.so.1"},
      "install NVIDIA's driver, version 580 or newer (525 for code from CUDA 12)"};

  Result (*init)(unsigned flags) = library.find("cuInit");
  Result (*driver_get_version)(int* version) = library.find("cuDriverGetVersion");
  Result (*get_error_string)(Result error, const char** text) = library.find("cuGetErrorString");

  Result (*device_get_count)(int* count) = library.find("cuDeviceGetCount");
  Result (*device_get)(int* device, int ordinal) = library.find("cuDeviceGet");
  Result (*device_get_name)(char* name, int size, int device) = library.find("cuDeviceGetName");
  Result (*device_get_attribute)(int* value, DeviceAttribute attribute,
                                 int device) = library.find("cuDeviceGetAttribute");
  Result (*device_total_mem)(size_t* bytes, int device) = library.find("cuDeviceTotalMem_v2");

  Result (*primary_ctx_retain)(ContextHandle* context,
                               int device) = library.find("cuDevicePrimaryCtxRetain");
  Result (*primary_ctx_release)(int device) = library.find("cuDevicePrimaryCtxRelease_v2");
  Result (*ctx_push_current)(ContextHandle context) = library.find("cuCtxPushCurrent_v2");
  Result (*ctx_pop_current)(ContextHandle* context) = library.find("cuCtxPopCurrent_v2");

  Result (*mem_alloc)(DevicePointer* memory, size_t bytes) = library.find("cuMemAlloc_v2");
  Result (*mem_free)(DevicePointer memory) = library.find("cuMemFree_v2");
  Result (*mem_host_alloc)(void** memory, size_t bytes,
                           unsigned flags) = library.find("cuMemHostAlloc");
  Result (*mem_free_host)(void* memory) = library.find("cuMemFreeHost");
  Result (*pointer_get_attribute)(void* value, PointerAttribute attribute,
                                  DevicePointer pointer) = library.find("cuPointerGetAttribute");
  Result (*memcpy_htod_async)(DevicePointer to, const void* from, size_t bytes,
                              StreamHandle stream) = library.find("cuMemcpyHtoDAsync_v2");
  Result (*memcpy_dtoh_async)(void* to, DevicePointer from, size_t bytes,
                              StreamHandle stream) = library.find("cuMemcpyDtoHAsync_v2");
  Result (*memcpy_dtod_async)(DevicePointer to, DevicePointer from, size_t bytes,
                              StreamHandle stream) = library.find("cuMemcpyDtoDAsync_v2");
  Result (*memset_d32_async)(DevicePointer to, unsigned value, size_t count,
                             StreamHandle stream) = library.find("cuMemsetD32Async");

  Result (*module_load_data)(ModuleHandle* module,
                             const void* image) = library.find("cuModuleLoadData");
  Result (*module_unload)(ModuleHandle module) = library.find("cuModuleUnload");
  Result (*module_get_function)(FunctionHandle* function, ModuleHandle module,
                                const char* name) = library.find("cuModuleGetFunction");
  Result (*func_set_attribute)(FunctionHandle function, FunctionAttribute attribute,
                               int value) = library.find("cuFuncSetAttribute");
  Result (*launch_kernel)(FunctionHandle function, unsigned grid_x, unsigned grid_y,
                          unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                          unsigned shared_bytes, StreamHandle stream, void** parameters,
                          void** extra) = library.find("cuLaunchKernel");

  Result (*stream_create)(StreamHandle* stream, unsigned flags) = library.find("cuStreamCreate");
  Result (*stream_destroy)(StreamHandle stream) = library.find("cuStreamDestroy_v2");
  Result (*stream_synchronize)(StreamHandle stream) = library.find("cuStreamSynchronize");
  Result (*stream_wait_event)(StreamHandle stream, EventHandle event,
                              unsigned flags) = library.find("cuStreamWaitEvent");
  Result (*stream_begin_capture)(StreamHandle stream,
                                 StreamCaptureMode mode) = library.find("cuStreamBeginCapture_v2");
  Result (*stream_end_capture)(StreamHandle stream,
                               GraphHandle* graph) = library.find("cuStreamEndCapture");

  Result (*event_create)(EventHandle* event, unsigned flags) = library.find("cuEventCreate");
  Result (*event_destroy)(EventHandle event) = library.find("cuEventDestroy_v2");
  Result (*event_record)(EventHandle event, StreamHandle stream) = library.find("cuEventRecord");
  Result (*event_synchronize)(EventHandle event) = library.find("cuEventSynchronize");
  // Its second version has the same parameters, but only drivers from CUDA 12.8 on have that.
  Result (*event_elapsed_time)(float* milliseconds, EventHandle start,
                               EventHandle end) = library.find("cuEventElapsedTime");

  Result (*graph_create)(GraphHandle* graph, unsigned flags) = library.find("cuGraphCreate");
  Result (*graph_destroy)(GraphHandle graph) = library.find("cuGraphDestroy");
  Result (*graph_add_kernel_node)(GraphNodeHandle* node, GraphHandle graph,
                                  const GraphNodeHandle* dependencies, size_t dependency_count,
                                  const KernelNodeParams* parameters) =
      library.find("cuGraphAddKernelNode_v2");
  Result (*graph_add_memcpy_node)(GraphNodeHandle* node, GraphHandle graph,
                                  const GraphNodeHandle* dependencies, size_t dependency_count,
                                  const Memcpy3d* parameters,
                                  ContextHandle context) = library.find("cuGraphAddMemcpyNode");
  Result (*graph_add_child_graph_node)(
      GraphNodeHandle* node, GraphHandle graph, const GraphNodeHandle* dependencies,
      size_t dependency_count, GraphHandle child) = library.find("cuGraphAddChildGraphNode");
  // Null before CUDA 12.3.
  Result (*graph_add_dependencies)(
      GraphHandle graph, const GraphNodeHandle* from, const GraphNodeHandle* to,
      const GraphEdgeData* data, size_t count) = library.find_optional("cuGraphAddDependencies_v2");
  Result (*graph_instantiate)(GraphExecHandle* executable, GraphHandle graph,
                              uint64_t flags) = library.find("cuGraphInstantiateWithFlags");
  Result (*graph_exec_destroy)(GraphExecHandle executable) = library.find("cuGraphExecDestroy");
  Result (*graph_launch)(GraphExecHandle executable,
                         StreamHandle stream) = library.find("cuGraphLaunch");
};

// Raises TENON_UNAVAILABLE if there is no driver.
const Driver& driver();

std::string describe(Result result);
// Fails unless `result` is a success. `action` completes "cannot ...".
void check(Result result, std::string_view action);

struct Gpu {
  int ordinal = 0;
  int handle = 0;
  // 86 for sm_86.
  int capability = 0;
  int multiprocessors = 0;
  std::string name;
  // With the other GPUs that were found.
  std::string description;
};

// Starts the driver. `choice` is an index or part of a name.
Gpu find_gpu(std::string_view choice);

}  // namespace tenon::cuda
