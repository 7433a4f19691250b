// The native runtime half's hooks.
#include "runtime/queue.h"
#include "tenon/sdk/device_tables.h"
#include "tenon/sdk/kernel_images.h"

namespace tenon::webgpu {
namespace {

class Module {
 public:
  Module(const Device& device, std::string_view payload)
      : payload_(sdk::KernelImages::decode(payload)) {
    const auto locked = device.lock();
    for (const auto& image : std::exchange(payload_.images, {}))
      pipelines_.push_back(device.compile(image.code));
  }

  void launch(Queue& queue, const TenonLaunch& step) const {
    const bool has_fault_flag = payload_.signature_for(step).has_fault_flag;
    queue.launch(pipelines_.at(step.entry).get(), has_fault_flag, step);
  }

 private:
  sdk::KernelImages payload_;
  std::vector<Owned<WGPUComputePipeline>> pipelines_;
};

using Tables = sdk::DeviceTables<Device, Queue, Module>;

}  // namespace
}  // namespace tenon::webgpu

TENON_HOOK(webgpu_device) { return tenon::abi::Value::pointer(&tenon::webgpu::Tables::kDevice); }
TENON_HOOK(webgpu_load) { return tenon::abi::Value::pointer(&tenon::webgpu::Tables::kLoader); }
