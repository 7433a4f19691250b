// A payload's kernels, loaded once for a model.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/device.h"
#include "tenon/sdk/kernel_images.h"

namespace tenon::cuda {

struct Kernel {
  FunctionHandle function = nullptr;
  sdk::KernelSignature signature;
  // See kOverlappingCapability.
  bool may_start_early = false;
};

class Module {
 public:
  // Raises TENON_UNAVAILABLE if none of the payload's images suits the GPU.
  Module(const Device& device, std::string_view payload);

  // Fails unless the launch has the kernel's arguments.
  Kernel kernel_for(const TenonLaunch& launch) const;

 private:
  void load(const Device& device, std::vector<sdk::KernelImages::Image> images);

  // Without its images, which the driver has copied.
  sdk::KernelImages payload_;
  Owned<ModuleHandle> module_;
  bool may_start_early_ = false;
  std::vector<FunctionHandle> functions_;
};

}  // namespace tenon::cuda
