// What DLPack's device types say about where a tensor's memory is.
#pragma once

#include <dlpack/dlpack.h>

namespace tenon {

// Pinned memory is the host's, though DLPack names it after the driver that pinned it.
constexpr bool is_host_memory(DLDevice device) {
  return device.device_type == kDLCPU || device.device_type == kDLCUDAHost ||
         device.device_type == kDLROCMHost;
}

// The device whose queued work may be using the memory. Managed memory counts as its GPU's, since
// the host cannot tell when that work has ended.
constexpr DLDevice owning_device(DLDevice device) {
  return device.device_type == kDLCUDAManaged ? DLDevice{kDLCUDA, device.device_id} : device;
}

}  // namespace tenon
