// The part of HIP's C API that Tenon calls, as in <hip/hip_runtime_api.h>.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tenon/sdk/vendor_library.h"

// Opaque, and named as HIP names them, so that a test can compare signatures.
// NOLINTBEGIN(readability-identifier-naming)
struct hipGraphExec;
struct hipGraphNode;
struct ihipGraph;
struct ihipModule_t;
struct ihipModuleSymbol_t;
struct ihipStream_t;
// NOLINTEND(readability-identifier-naming)

namespace tenon::rocm {

using ModuleHandle = ihipModule_t*;
using FunctionHandle = ihipModuleSymbol_t*;
using StreamHandle = ihipStream_t*;
using GraphHandle = ihipGraph*;
using GraphNodeHandle = hipGraphNode*;
using GraphExecHandle = hipGraphExec*;

// hipError_t, of which there are many more.
enum class Status : int32_t {
  Success = 0,
  OutOfMemory = 2,
  InvalidImage = 200,
  NoBinaryForGpu = 209,
  InvalidKernelFile = 218,
  SharedObjectInitFailed = 303,
};

// hipMemcpyKind.
enum class Direction : int32_t {
  HostToDevice = 1,
  DeviceToHost = 2,
  DeviceToDevice = 3,
};

// hipStreamCaptureMode.
enum class CaptureMode : int32_t { Relaxed = 2 };

inline constexpr unsigned kStreamNonBlocking = 1;

// The markers in the `extra` of a launch.
inline constexpr uintptr_t kLaunchBufferPointer = 1;
inline constexpr uintptr_t kLaunchBufferSize = 2;
inline constexpr uintptr_t kLaunchEnd = 3;

struct Api {
  sdk::VendorLibrary library;

  Status (*init)(unsigned flags) = library.find("hipInit");
  const char* (*error_name)(Status status) = library.find("hipGetErrorName");
  Status (*take_last_error)() = library.find("hipGetLastError");
  Status (*device_count)(int* count) = library.find("hipGetDeviceCount");
  Status (*device_name)(char* name, int size, int device) = library.find("hipDeviceGetName");
  Status (*total_memory)(size_t* bytes, int device) = library.find("hipDeviceTotalMem");
  Status (*get_device)(int* device) = library.find("hipGetDevice");
  Status (*set_device)(int device) = library.find("hipSetDevice");

  Status (*allocate)(void** memory, size_t bytes) = library.find("hipMalloc");
  Status (*deallocate)(void* memory) = library.find("hipFree");
  Status (*copy)(void* to, const void* from, size_t bytes, Direction direction,
                 StreamHandle stream) = library.find("hipMemcpyAsync");

  Status (*create_stream)(StreamHandle* stream,
                          unsigned flags) = library.find("hipStreamCreateWithFlags");
  Status (*destroy_stream)(StreamHandle stream) = library.find("hipStreamDestroy");
  Status (*synchronize)(StreamHandle stream) = library.find("hipStreamSynchronize");

  Status (*load_module)(ModuleHandle* module,
                        const void* image) = library.find("hipModuleLoadData");
  Status (*unload_module)(ModuleHandle module) = library.find("hipModuleUnload");
  Status (*get_function)(FunctionHandle* function, ModuleHandle module,
                         const char* name) = library.find("hipModuleGetFunction");
  Status (*launch)(FunctionHandle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   StreamHandle stream, void** parameters,
                   void** extra) = library.find("hipModuleLaunchKernel");

  Status (*begin_capture)(StreamHandle stream,
                          CaptureMode mode) = library.find("hipStreamBeginCapture");
  Status (*end_capture)(StreamHandle stream,
                        GraphHandle* graph) = library.find("hipStreamEndCapture");
  Status (*destroy_graph)(GraphHandle graph) = library.find("hipGraphDestroy");
  Status (*instantiate)(GraphExecHandle* executable, GraphHandle graph, GraphNodeHandle* faulty,
                        char* log, size_t log_bytes) = library.find("hipGraphInstantiate");
  Status (*destroy_executable)(GraphExecHandle executable) = library.find("hipGraphExecDestroy");
  Status (*launch_graph)(GraphExecHandle executable,
                         StreamHandle stream) = library.find("hipGraphLaunch");
};

// Opens the library on first use; TENON_UNAVAILABLE if there is none.
const Api& hip();

// Returns `status`. HIP keeps a thread's last failure until it is asked for, and another library in
// the process would take it for its own.
Status forget_failure(Status status);

// Fails unless `status` is a success. `action` completes "cannot ...".
void check(Status status, const char* action);

}  // namespace tenon::rocm
