// A payload's kernels: built once for a model, and bound to a queue for each session.
#pragma once

#include <string_view>
#include <vector>

#include "payload.h"
#include "runtime/queue.h"

namespace tenon::opencl {

class Module {
 public:
  // A kernel that is beyond the device's limits makes it unavailable.
  Module(const Device& device, std::string_view bytes);

  const std::vector<KernelInfo>& kernels() const { return kernels_; }
  Kernel create_kernel(size_t entry) const;

 private:
  std::vector<KernelInfo> kernels_;
  Program program_;
};

// Has kernel objects of its own, because they hold their arguments and sessions run concurrently.
class Launcher {
 public:
  Launcher(const Module& module, Queue& queue);

  void launch(const TenonLaunch& launch);

 private:
  const Module& module_;
  Queue& queue_;
  std::vector<Kernel> kernels_;
};

}  // namespace tenon::opencl
